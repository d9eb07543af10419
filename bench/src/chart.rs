//! Draws the rows that compare wexec with other products, as SVG.

use std::fmt::Write;
use std::sync::{Mutex, PoisonError};

/// What each other product is called first in the table.
const PEERS: [&str; 9] =
    ["a CPython", "a Node", "Extism", "Monty", "pyeryx", "quickjs-rs", "mini-racer", "pebble", "`ProcessPoolExecutor"];
const WIDTH: f64 = 1040.0;
const ROW: f64 = 20.0;
/// Where equal rates are, and how far a factor of ten takes a bar.
const EVEN: f64 = 780.0;
const DECADE: f64 = 100.0;

/// Each label, and wexec's rate as a multiple of the other's.
static BARS: Mutex<Vec<(String, f64)>> = Mutex::new(Vec::new());

pub(crate) fn add(work: &str, against: &str, rate: f64) {
    if PEERS.iter().any(|peer| against.starts_with(peer)) {
        let label = format!("{work}, against {against}").replace('`', "").replace('&', "&amp;").replace('<', "&lt;");
        BARS.lock().unwrap_or_else(PoisonError::into_inner).push((label, rate));
    }
}

pub(crate) fn draw() -> Result<String, std::fmt::Error> {
    let mut bars = BARS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    bars.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let (height, mut svg) = (ROW * (bars.len() + 3) as f64, String::new());
    let font = r#"font-family="sans-serif" font-size="12""#;
    writeln!(svg, r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" {font}>"#)?;
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    let title = "wexec's rate as a multiple of the other's, on a logarithmic scale";
    writeln!(svg, r#"<text x="{EVEN}" y="{ROW}" text-anchor="middle" font-weight="bold">{title}</text>"#)?;
    for ((label, rate), row) in bars.iter().zip(2..) {
        let (top, length) = (ROW * f64::from(row), rate.log10() * DECADE);
        let (left, baseline, colour) =
            (EVEN + length.min(0.0), top + 11.0, if *rate < 1.0 { "#c4622d" } else { "#2d6fc4" });
        writeln!(svg, r#"<text x="10" y="{baseline}">{label}</text>"#)?;
        writeln!(svg, r#"<rect x="{left:.0}" y="{top}" width="{:.0}" height="14" fill="{colour}"/>"#, length.abs())?;
        let digits = if *rate < 1.0 { 2 } else { usize::from(*rate < 10.0) };
        writeln!(svg, r#"<text x="{:.0}" y="{baseline}">{rate:.digits$}×</text>"#, EVEN + length.max(0.0) + 5.0)?;
    }
    writeln!(svg, r#"<path d="M{EVEN} {} V{}" stroke="black"/></svg>"#, 1.5 * ROW, height - ROW / 2.0)?;
    Ok(svg)
}
