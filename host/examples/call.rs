//! The shortest embedding. After `cargo xtask demo`:
//!
//! ```text
//! cargo run --example call target/plugins/wasm32-wasip1/release/markdown.wasm
//! ```

fn main() -> anyhow::Result<()> {
    wexec::take_over_if_worker();
    let path = std::env::args().nth(1).unwrap_or_else(|| "markdown.wasm".to_owned());
    let pool = wexec::Pool::new()?;
    let plugin = pool.load(path)?;
    let html: String = plugin.call("render", "# Hello")?;
    print!("{html}");
    Ok(())
}
