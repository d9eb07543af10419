//! Makes the body that a guest gets from the one that a server has sent.

use crate::account::Body;
use crate::policy::Scrubber;
use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};
use std::io::Read;
use wexec_wire::http::{Error, Kind};
use wexec_wire::text::escape_line;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Coding {
    None,
    Gzip,
    Deflate,
    /// One that the host cannot undo, or several.
    Other(String),
}

impl Coding {
    /// Reads the values of `Content-Encoding`.
    pub(super) fn of<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        let names = values.flat_map(|value| value.split(',')).map(|name| name.trim().to_ascii_lowercase());
        let names: Vec<_> = names.filter(|name| !["", "identity"].contains(&&**name)).collect();
        match &*names.join(", ") {
            "" => Self::None,
            "gzip" | "x-gzip" => Self::Gzip,
            "deflate" => Self::Deflate,
            other => Self::Other(other.to_owned()),
        }
    }

    pub(super) fn name(&self) -> &str {
        match self {
            Self::None => "identity",
            Self::Gzip => "gzip",
            Self::Deflate => "deflate",
            Self::Other(name) => name,
        }
    }
}

/// How a body differs from the one that was sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    None,
    Decoded,
    /// It is decoded too, if it had a coding.
    Scrubbed,
}

/// What a guest expects of a body that has a coding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    /// It has asked for that coding itself. The host still decodes the body, to measure and search it.
    AsSent,
    /// It reads `Content-Encoding`, and so can take either.
    Either,
    Decoded,
}

pub(super) fn prepare(
    sent: Body,
    coding: &Coding,
    wanted: Wanted,
    scrubber: Option<&Scrubber>,
) -> Result<(Body, Change), Error> {
    // Some servers put a character set there.
    let is_compression = |name: &str| name.split(", ").any(|it| ["br", "zstd", "gzip", "deflate"].contains(&it));
    let decoded = match coding {
        _ if sent.as_ref().is_empty() => None,
        Coding::Other(name) if scrubber.is_some() || (wanted == Wanted::Decoded && is_compression(name)) => {
            let why = format!(
                "the response has the coding `{:.50}`, and wexec only reads gzip and deflate",
                escape_line(name)
            );
            return Err(Kind::Broken.because(why));
        }
        Coding::None | Coding::Other(_) => None,
        Coding::Gzip | Coding::Deflate => Some(decode(&sent, coding)?),
    };
    let plain = decoded.as_ref().unwrap_or(&sent);
    // A compressed body has room for text in its header, and after its end.
    let has_secret = |scrubber: &&Scrubber| decoded.iter().chain([&sent]).any(|it| scrubber.finds_any(it.as_ref()));
    if let Some(scrubber) = scrubber.filter(has_secret) {
        let mut scrubbed = sent.another();
        scrubber.scrub(plain.as_ref(), |piece| scrubbed.push(piece))?;
        return Ok((scrubbed, Change::Scrubbed));
    }
    Ok(decoded.filter(|_| wanted != Wanted::AsSent).map_or((sent, Change::None), |decoded| (decoded, Change::Decoded)))
}

fn decode(sent: &Body, coding: &Coding) -> Result<Body, Error> {
    let (mut rest, mut decoded) = (sent.as_ref(), sent.another());
    match (coding, rest) {
        // There may be several members. As in CPython's clients and in Node, what follows the last is dropped.
        (Coding::Gzip, _) => loop {
            read_all(GzDecoder::new(&mut rest), &mut decoded)?;
            if !rest.starts_with(&GZIP_MAGIC) {
                break;
            }
        },
        // Some servers leave out zlib's header, whose low bits name its method.
        (_, [first, ..]) if first & 0x0f == 8 => read_all(ZlibDecoder::new(rest), &mut decoded)?,
        _ => read_all(DeflateDecoder::new(rest), &mut decoded)?,
    }
    Ok(decoded)
}

fn read_all(mut decoder: impl Read, into: &mut Body) -> Result<(), Error> {
    let mut buffer = [0; 16 << 10];
    loop {
        match decoder.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(len) => into.push(&buffer[..len])?,
            Err(error) => return Err(Kind::Broken.because(format!("cannot decompress the response: {error}"))),
        }
    }
}
