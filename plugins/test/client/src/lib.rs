//! Makes HTTP requests with the SDK.

use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::Duration;
use wexec_guest::{export, http};

#[derive(serde::Deserialize)]
struct Order {
    method: String,
    url: String,
    headers: BTreeMap<String, String>,
    body: String,
    timeout: Option<f64>,
}

#[export]
fn fetch(Order { method, url, headers, body, timeout }: Order) -> anyhow::Result<Value> {
    let mut request = http::Request::new(method, url).body(body);
    request.headers.extend(headers);
    let response = timeout.map(Duration::from_secs_f64).into_iter().fold(request, http::Request::timeout).send()?;
    Ok(json!({"status": response.status, "answer": response.header("x-answer"), "body": response.text()?}))
}

/// Returns the bytes in the responses to `count` requests.
#[export]
fn repeat((url, count): (String, u32)) -> Result<usize, http::Error> {
    (0..count).map(|_| Ok(http::get(&url).send()?.error_for_status()?.body.len())).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_answers_in_a_native_test() {
        assert_eq!(repeat(("https://a.example/".into(), 1)).unwrap_err().kind(), http::ErrorKind::Denied);
        wexec_guest::testing::set_http(|request| Ok(http::Response::new(200, request.url)));
        assert_eq!(repeat(("https://a.example/".into(), 2)), Ok(36));
        wexec_guest::testing::set_http(|_| Ok(http::Response::new(503, "")));
        assert_eq!(repeat(("https://a.example/".into(), 1)).unwrap_err().kind(), http::ErrorKind::Status);
    }
}
