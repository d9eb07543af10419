//! The benchmark's guest as a component.

#![cfg(target_family = "wasm")]

wit_bindgen::generate!({ inline: "package bench:echo; world echo { export echo: func(data: list<u8>) -> list<u8>; }" });

struct Echo;

impl Guest for Echo {
    fn echo(data: Vec<u8>) -> Vec<u8> {
        data
    }
}

export!(Echo);
