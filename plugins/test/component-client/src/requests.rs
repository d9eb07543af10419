use serde_json::{Value, json};
use std::io::{Read, Write};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    Fields, FutureIncomingResponse, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn run() -> Result<()> {
    let orders = serde_json::Deserializer::from_reader(std::io::stdin()).into_iter::<Value>();
    let orders = orders.collect::<serde_json::Result<Vec<_>>>()?;
    let started = orders.iter().map(start).collect::<Result<Vec<_>>>()?;
    orders.into_iter().zip(started).try_for_each(|(order, future)| finish(order, future).map(|it| println!("{it}")))
}

fn start(order: &Value) -> Result<FutureIncomingResponse> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let url = text(&order["url"]);
    let (scheme, rest) = url.split_once("://").ok_or("no scheme")?;
    let (authority, path) = rest.split_at(rest.find('/').ok_or("no path")?);
    let headers = order["headers"].as_object().into_iter().flatten().map(|(name, it)| (name.clone(), text(it).into()));
    let request = OutgoingRequest::new(Fields::from_list(&headers.collect::<Vec<_>>())?);
    let options = RequestOptions::new();
    let described = [
        request.set_method(&Method::Other(text(&order["method"]))),
        request.set_scheme(Some(&if scheme == "https" { Scheme::Https } else { Scheme::Http })),
        request.set_authority(Some(authority)),
        request.set_path_with_query(Some(path)),
        options.set_first_byte_timeout(order["timeout"].as_f64().map(|seconds| (seconds * 1e9) as u64)),
    ];
    described.into_iter().try_for_each(|it| it.map_err(|()| "invalid request"))?;
    let body = request.body().map_err(|()| "no body")?;
    let future = outgoing_handler::handle(request, Some(options))?;
    body.write().map_err(|()| "no stream")?.write_all(text(&order["body"]).as_bytes())?;
    OutgoingBody::finish(body, None)?;
    Ok(future)
}

/// `wasi:http` leaves redirects to the guest.
fn finish(mut order: Value, future: FutureIncomingResponse) -> Result<Value> {
    future.subscribe().block();
    let response = future.get().ok_or("not ready")?.map_err(|()| "taken")??;
    let header = |name| response.headers().get(name).pop().map(String::from_utf8).transpose();
    if let Some(location) = header("location")? {
        order["url"] = location.into();
        return start(&order).and_then(|future| finish(order, future));
    }
    let (body, mut text) = (response.consume().map_err(|()| "no body")?, String::new());
    body.stream().map_err(|()| "no stream")?.read_to_string(&mut text)?;
    Ok(json!({"status": response.status(), "answer": header("x-answer")?, "body": text}))
}
