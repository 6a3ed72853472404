//! Terraform's module registry protocol on loopback, over a folder of checkouts.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

/// Returns the lines of CLI configuration that send the public registry's modules here.
pub fn serve(checkouts: PathBuf) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| _ = answer(stream, &checkouts))
    });
    Ok(format!(
        "host \"registry.terraform.io\" {{\n  services = {{ \"modules.v1\" = \"http://{address}/\" }}\n}}\n"
    ))
}

fn answer(mut stream: TcpStream, checkouts: &Path) -> Result<()> {
    let request: Vec<String> = BufReader::new(&stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let path = request.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let (status, header, body) = match path.split('/').collect::<Vec<_>>().as_slice() {
        ["", _, name, provider, "versions"] => {
            let versions = releases(checkouts, name, provider)?
                .into_iter()
                .map(|(version, _)| json!({"version": version}));
            let listing = json!({"modules": [{"versions": versions.collect::<Vec<_>>()}]});
            (200, "Content-Type: application/json".to_owned(), listing.to_string())
        }
        ["", _, name, provider, wanted, "download"] => {
            let found = releases(checkouts, name, provider)?
                .into_iter()
                .find(|(version, _)| version == wanted);
            let folder = found.map(|(_, folder)| folder).unwrap_or_default();
            (204, format!("X-Terraform-Get: file://{}", folder.display()), String::new())
        }
        _ => (404, "Content-Type: text/plain".to_owned(), String::new()),
    };
    let length = body.len();
    Ok(write!(
        stream,
        "HTTP/1.1 {status} -\r\n{header}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
    )?)
}

/// Checkouts are named REPOSITORY-TAG, such as `terraform-aws-eks-v19.21.0`.
fn releases(checkouts: &Path, name: &str, provider: &str) -> Result<Vec<(String, PathBuf)>> {
    let prefix = format!("terraform-{provider}-{name}-");
    let release = |entry: std::fs::DirEntry| {
        let version =
            entry.file_name().to_str()?.strip_prefix(&prefix)?.trim_start_matches('v').to_owned();
        version.starts_with(|c: char| c.is_ascii_digit()).then(|| (version, entry.path()))
    };
    Ok(checkouts.read_dir()?.flatten().filter_map(release).collect())
}
