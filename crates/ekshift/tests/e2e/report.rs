//! The HTML report in a real browser: `chromium` on PATH, or the program that `EKSHIFT_BROWSER` names.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

const IAM: &str = "arn:aws:iam::111122223333";
const PEOPLE: usize = 3_000;
const HOSTILE: &str =
    r#"</td></table><img src=x onerror="window.ran=1"><script>window.ran=1</script>&amp;"#;

/// Does what a reader would, and leaves what it saw in the page.
const READER: &str = r##"<script>
const $ = (selector) => document.querySelector(selector);
const shown = () => [...document.querySelectorAll(".principals tbody tr")].filter((row) => row.offsetHeight);
const look = () => ({count: $("#count").textContent, rows: shown().length, first: shown()[0]?.innerText});
const type = (text) => { $("#search").select(); document.execCommand("insertText", false, text); return look(); };
const click = (selector) => { $(selector).click(); return look(); };
const seen = {
  start: look(),
  height: document.documentElement.scrollHeight,
  overflows: document.documentElement.scrollWidth > innerWidth,
  more: click("#more"),
  last: type("PERSON-2999"),
  team: type("team-77, person"),
  nobody: type("no such thing"),
  hostile: type("onerror"),
  all: type(" "),
  changed: click("#changes-only"),
  oneWay: [...document.querySelectorAll("#steps li.one-way b")].map((step) => step.innerText),
  ran: window.ran ?? null,
  foreign: document.querySelectorAll("[src], link, [href]:not([href^='#'])").length,
};
document.body.replaceChildren("SEEN", encodeURIComponent(JSON.stringify(seen)), "SEEN");
</script>"##;

/// People in teams of ten, with a role whose username is markup and one who loses access.
fn report(folder: &Path) -> String {
    let row = |name: &str, username: &str, groups: &[&str]| json!({"rolearn": format!("arn:aws:iam::444455556666:role/{name}"), "username": username, "groups": groups});
    let person = |number| {
        let name = format!("person-{number}");
        row(&name, &name, &[&format!("team-{}", number / 10), "viewers"])
    };
    let nodes = json!({
        "rolearn": format!("{IAM}:role/shop-nodes"),
        "username": "system:node:{{EC2PrivateDNSName}}",
        "groups": ["system:bootstrappers", "system:nodes"],
    });
    let rows = (0..PEOPLE).map(person).chain([row("hostile", HOSTILE, &[]), nodes]);
    let aws_auth = json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": "aws-auth", "namespace": "kube-system"},
        "data": {"mapRoles": Value::from_iter(rows).to_string()},
    });
    let target = json!({"remove_access": ["arn:aws:iam::444455556666:role/person-1500"]});
    std::fs::write(folder.join("aws-auth.json"), aws_auth.to_string()).unwrap();
    std::fs::write(folder.join("target.json"), target.to_string()).unwrap();

    let mut plan = ekshift_loopback::command(env!("CARGO_BIN_EXE_ekshift"));
    plan.args(
        "plan --format html --only access --target target.json --from aws-auth.json".split(' '),
    );
    for file in [
        "cluster.json",
        "compute.yaml",
        "iam-roles.json",
        "iam-users.json",
        "rbac.yaml",
        "rbac-built-in.yaml",
    ] {
        plan.arg("--from").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("example").join(file));
    }
    plan.args(["--creator", &format!("{IAM}:role/cluster-bootstrap")]).current_dir(folder);
    let output = plan.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn read_in_browser(folder: &Path, html: &str) -> Value {
    let page = folder.join("report.html");
    std::fs::write(&page, html.replace("</body>", &format!("{READER}</body>"))).unwrap();
    let program = std::env::var_os("EKSHIFT_BROWSER").unwrap_or_else(|| "chromium".into());
    let mut browser = ekshift_loopback::command(program);
    browser.args(["--headless", "--disable-gpu", "--no-first-run", "--window-size=1280,900"]);
    // A browser calls home unless it is told not to, and can resolve no name.
    browser.args(["--disable-quic", "--disable-background-networking", "--disable-sync"]);
    browser.args(["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    browser.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", folder.join("profile").display()));
    browser.arg("--dump-dom").arg(format!("file://{}", page.display()));
    let output = browser.output().expect("install chromium, or name one in EKSHIFT_BROWSER");
    let dom = String::from_utf8_lossy(&output.stdout);
    let seen = dom.split("SEEN").nth(1).filter(|seen| seen.starts_with('%'));
    let seen = seen.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let url = reqwest::Url::parse(&format!("seen:?{seen}")).unwrap();
    serde_json::from_str(&url.query_pairs().next().unwrap().0).unwrap()
}

#[test]
#[ignore = "needs chromium: run `cargo xtask e2e`"]
fn three_thousand_principals_are_paged_searched_and_stay_text() {
    let folder = TempDir::new().unwrap();
    let html = report(folder.path());
    assert!(html.len() < 3_000_000, "{} bytes", html.len());
    let seen = read_in_browser(folder.path(), &html);
    let first = |view: &str| seen[view]["first"].as_str().unwrap();

    assert_eq!(seen["start"]["count"], "3003 of 3003 principals", "with the creator and the nodes");
    let views = ["start", "more", "last", "team", "nobody", "hostile", "all", "changed"];
    assert_eq!(views.map(|view| seen[view]["rows"].clone()), [100, 500, 1, 10, 0, 1, 100, 1]);
    assert!(seen["height"].as_u64().unwrap() < 15_000 && seen["overflows"] == false, "{seen}");
    assert!(first("start").contains("person-1500") && first("start").contains("cannot log in"));
    assert!(
        first("last").contains("role/person-2999") && first("last").contains("workload-viewer")
    );
    assert_eq!(seen["oneWay"].as_array().unwrap().len(), 2);

    assert!(first("hostile").contains(HOSTILE), "{}", first("hostile"));
    assert_eq!((&seen["ran"], &seen["foreign"]), (&Value::Null, &json!(0)));
}
