//! A component with every type of WIT, built with wit-bindgen.

#![cfg(target_family = "wasm")]

use exports::test::typed::values::{self, Everything, Shape};
use std::sync::atomic::{AtomicU32, Ordering};
use test::typed::store;

wit_bindgen::generate!();

struct Typed;

impl values::Guest for Typed {
    type Counter = Self;

    fn echo(value: Everything) -> Everything {
        value
    }

    fn add(first: u8, second: Option<u8>) -> Result<u8, Shape> {
        first.checked_add(second.unwrap_or(0)).ok_or(Shape::Circle(0.5))
    }
}

impl values::GuestCounter for Typed {
    fn new() -> Self {
        Self
    }
}

impl Guest for Typed {
    fn divide(dividend: f64, divisor: f64) -> f64 {
        dividend / divisor
    }

    fn parse(text: String) -> Result<u32, String> {
        text.parse().map_err(|_| format!("`{text}` is no number"))
    }

    fn reverse(data: Vec<u8>) -> Vec<u8> {
        data.into_iter().rev().collect()
    }

    fn summarize(data: Vec<u8>) -> (u32, Option<u8>) {
        (data.len() as u32, data.into_iter().max())
    }

    fn count() -> u32 {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        COUNT.fetch_add(1, Ordering::Relaxed) + 1
    }

    fn shop(item: String) -> String {
        let check = store::check(&item).map_err(|refusal| refusal as u8);
        format!("{:?} {check:?} {:?}", store::price(&item, 2), store::scramble(item.as_bytes()))
    }

    fn zeros(count: u32) -> Vec<u32> {
        vec![0; count as usize]
    }

    fn blank(count: u32) -> Vec<u8> {
        vec![0; count as usize]
    }

    fn total(numbers: Vec<u32>) -> u64 {
        numbers.into_iter().map(u64::from).sum()
    }

    fn misbehave(how: String) {
        println!("about to {how}");
        match &*how {
            "sleep" => std::thread::sleep(std::time::Duration::from_secs(3600)),
            _ => panic!("it was told to"),
        }
    }
}

export!(Typed);
