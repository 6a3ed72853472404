//! Signature Version 4, written from AWS's description and not with the SDK that the product uses.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::{digest, hmac};

pub const ALGORITHM: &str = "AWS4-HMAC-SHA256";
pub const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub struct Request<'a> {
    pub method: &'a str,
    /// As sent, and so already encoded once.
    pub path: &'a str,
    pub query: &'a [(String, String)],
    /// The signed headers, in lower case and in order.
    pub headers: &'a [(&'a str, String)],
    pub body: &'a [u8],
    pub time: &'a str,
    /// `DATE/REGION/SERVICE/aws4_request`
    pub scope: &'a str,
}

impl Request<'_> {
    pub fn signature(&self, secret: &str) -> String {
        let hashed = sha256(self.canonical().as_bytes());
        let text = format!("{ALGORITHM}\n{}\n{}\n{hashed}", self.time, self.scope);
        let parts = self.scope.split('/').chain([text.as_str()]);
        hex::encode(parts.fold(format!("AWS4{secret}").into_bytes(), |key, part| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
        }))
    }

    fn canonical(&self) -> String {
        let path: Vec<_> = self.path.split('/').map(encode).collect();
        let names: Vec<_> = self.headers.iter().map(|(name, _)| *name).collect();
        let line = |(name, value): &(&str, String)| {
            format!("{name}:{}\n", value.split_whitespace().collect::<Vec<_>>().join(" "))
        };
        let headers: String = self.headers.iter().map(line).collect();
        let query = query_string(self.query);
        [self.method, &path.join("/"), &query, &headers, &names.join(";"), &sha256(self.body)]
            .join("\n")
    }
}

pub fn query_string(query: &[(String, String)]) -> String {
    let mut pairs: Vec<_> = query.iter().map(|(k, v)| (encode(k), encode(v))).collect();
    pairs.sort();
    pairs.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("&")
}

pub fn parse_query(query: &[u8]) -> Vec<(String, String)> {
    url::form_urlencoded::parse(query).into_owned().collect()
}

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The worked example of the IAM User Guide's pages on signing.
    #[test]
    fn the_published_example_gets_the_published_signature() {
        let request = Request {
            method: "GET",
            path: "/",
            query: &parse_query(b"Version=2010-05-08&Action=ListUsers"),
            headers: &[
                ("content-type", "application/x-www-form-urlencoded; charset=utf-8".into()),
                ("host", "iam.amazonaws.com".into()),
                ("x-amz-date", "20150830T123600Z".into()),
            ],
            body: b"",
            time: "20150830T123600Z",
            scope: "20150830/us-east-1/iam/aws4_request",
        };
        assert_eq!(
            request.signature("wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY"),
            "5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7"
        );
    }
}
