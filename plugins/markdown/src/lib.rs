//! Renders Markdown as HTML.

use pulldown_cmark::{Event, Options, Parser, html};
use wexec_guest::export;

/// Renders CommonMark with tables and strikethrough. HTML in the source comes out as text.
#[export]
fn render(markdown: &str) -> String {
    let events =
        Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).map(|event| match event {
            Event::Html(source) | Event::InlineHtml(source) => Event::Text(source),
            event => event,
        });
    let mut page = String::new();
    html::push_html(&mut page, events);
    page
}

#[cfg(test)]
mod tests {
    #[test]
    fn html_in_the_source_is_escaped() {
        assert_eq!(super::render("*a* <b>"), "<p><em>a</em> &lt;b&gt;</p>\n");
    }
}
