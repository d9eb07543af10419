//! A plugin that is built with Extism's kit for Rust, and knows nothing of wexec.

#![cfg(target_family = "wasm")]

use extism_pdk::{Error, FnResult, Json, Memory, WithReturnCode, config, http, info, json, plugin_fn, var};

#[plugin_fn]
pub fn reverse(mut data: Vec<u8>) -> FnResult<Vec<u8>> {
    data.reverse();
    Ok(data)
}

#[plugin_fn]
pub fn greet(name: String) -> FnResult<String> {
    info!("greeting {name}");
    Ok(format!("{}, {name}!", config::get("greeting")?.unwrap_or("Hello".to_owned())))
}

/// Adds its input to a variable, and returns that. It then traps if the input is `!`.
#[plugin_fn]
pub fn append(text: String) -> FnResult<String> {
    let all = var::get::<String>("all")?.unwrap_or_default() + &text;
    var::set("all", &all)?;
    if text == "!" {
        std::process::abort();
    }
    Ok(all)
}

#[plugin_fn]
pub fn fail(text: String) -> FnResult<()> {
    Err(WithReturnCode::new(Error::msg(text), 7))
}

/// Keeps blocks of many sizes, frees some as it goes, and checks that none is overwritten.
#[plugin_fn]
pub fn churn(_: ()) -> FnResult<String> {
    let mut blocks: Vec<(Memory, Vec<u8>)> = Vec::new();
    for round in 1..3000_usize {
        let bytes = vec![round as u8; 1 + round * round % [7, 300, 20_000][round % 3]];
        blocks.push((Memory::from_bytes(&bytes)?, bytes));
        if blocks.len() > 50 {
            let (block, bytes) = blocks.swap_remove(round * 31 % 50);
            assert!(Memory::find(block.offset()).is_some_and(|found| found.to_vec() == bytes));
            block.free();
        }
    }
    Ok("intact".to_owned())
}

/// Takes Extism's request, with a `body` beside its fields.
#[plugin_fn]
pub fn fetch(Json(order): Json<json::Value>) -> FnResult<json::Value> {
    let body = order["body"].as_str().filter(|body| !body.is_empty());
    let request = json::json!({"method": order["method"], "url": order["url"], "headers": order["headers"]});
    let response = http::request(&json::from_value(request)?, body)?;
    let body = String::from_utf8(response.body())?;
    Ok(json::json!({"status": response.status_code(), "answer": response.header("x-answer"), "body": body}))
}
