//! The parser behind `URL`.

use super::add;
use crate::pack::load_tables;
use crate::text::Text;
use rquickjs::{Ctx, Object, Result};
use url::{Url, quirks};

pub fn add_functions(native: &Object<'_>) -> Result<()> {
    add!(
        native,
        "domainToAscii": |Text(domain): Text| convert(&domain, quirks::domain_to_ascii),
        "domainToUnicode": |Text(domain): Text| convert(&domain, quirks::domain_to_unicode),
        "parseUrl": parse,
        "setUrlPart": set_part,
    );
    Ok(())
}

fn convert(domain: &str, convert: fn(&str) -> String) -> String {
    load_tables();
    convert(domain)
}

fn parts<'js>(ctx: Ctx<'js>, url: &Url) -> Result<Object<'js>> {
    let parts = Object::new(ctx)?;
    for (name, text) in [
        ("href", quirks::href(url)),
        ("origin", &quirks::origin(url)),
        ("protocol", quirks::protocol(url)),
        ("username", quirks::username(url)),
        ("password", quirks::password(url)),
        ("host", quirks::host(url)),
        ("hostname", quirks::hostname(url)),
        ("port", quirks::port(url)),
        ("pathname", quirks::pathname(url)),
        ("search", quirks::search(url)),
        ("hash", quirks::hash(url)),
    ] {
        parts.set(name, text)?;
    }
    Ok(parts)
}

/// Returns nothing if either is not a URL.
fn parse(ctx: Ctx<'_>, Text(input): Text, base: Option<Text>) -> Result<Option<Object<'_>>> {
    load_tables();
    let url = match base {
        Some(Text(base)) => Url::parse(&base).and_then(|base| base.join(&input)),
        None => Url::parse(&input),
    };
    url.ok().map(|url| parts(ctx, &url)).transpose()
}

/// As the standard says, a value that does not fit changes nothing.
fn set_part(ctx: Ctx<'_>, Text(href): Text, Text(part): Text, Text(value): Text) -> Result<Option<Object<'_>>> {
    load_tables();
    let Ok(mut url) = Url::parse(&href) else { return Ok(None) };
    match part.as_str() {
        "protocol" => _ = quirks::set_protocol(&mut url, &value),
        "username" => _ = quirks::set_username(&mut url, &value),
        "password" => _ = quirks::set_password(&mut url, &value),
        "host" => _ = quirks::set_host(&mut url, &value),
        "hostname" => _ = quirks::set_hostname(&mut url, &value),
        "port" => _ = quirks::set_port(&mut url, &value),
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => return Ok(None),
    }
    parts(ctx, &url).map(Some)
}
