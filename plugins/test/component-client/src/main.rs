//! A program that makes the requests on its stdin with `wasi:http`, all at once, and prints their responses.

#[cfg(all(target_os = "wasi", target_env = "p2"))]
mod requests;

fn main() {
    #[cfg(all(target_os = "wasi", target_env = "p2"))]
    if let Err(error) = requests::run() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
