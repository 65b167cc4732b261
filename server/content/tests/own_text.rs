//! What a theme puts around a story is not the story, so other pages that have it do not mention the story.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, header};
use model::Shown;
use purgeboard_content::{Document, Hosts, Source, Watchlist, learn};

const STORY: &str = "The ferry will sail twice a day from April, and the harbour board has promised the islanders that no fare will rise before next winter.";
const OTHER_STORY: &str = "The library turned fifty on Sunday with a cake, a brass band and a speech from the first reader who ever borrowed a book there.";
const SHARED: &str = "Posted on the third of March in Transport and Local Politics by the night desk, with reports from our readers along the coast";

fn page(url: &str, content: &str) -> Document {
    let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static("text/html"))]);
    let body = format!("<html><body><main><h1>{url}</h1>{content}</main></body></html>");
    Document::read(Source { host: "example.test", url, headers: &headers, body: body.as_bytes() })
}

/// Whether a page with `other` in it shows text of the page with `own`.
fn has_text_of(own: &str, other: &str) -> bool {
    let hosts = Hosts::default();
    let subject = learn(&"/ferry".to_owned().into(), &page("/ferry", own), None, &hosts);
    let sightings = Watchlist::from_iter([Arc::new(subject)]).sightings(&page("/library", other), &hosts);
    sightings.iter().any(|(_, seen)| seen.shows.contains(&Shown::Text))
}

#[test]
fn comments_bylines_and_headlines_of_other_pages_are_not_its_text() {
    for (start, end) in [
        ("<div class='wp-block-comments'>", "</div>"),
        ("<div class='comment-respond'>", "</div>"),
        ("<div class='wp-block-post-terms'>", "</div>"),
        ("<span class='byline'><span>By</span> ", "</span>"),
        ("<div class='wp-block-post-navigation-link'>", "</div>"),
        ("<p>Read also: <a href='/bridge'>", "</a></p>"),
    ] {
        let own = format!("{start}{SHARED}{end}<p>{STORY}</p>");
        assert!(!has_text_of(&own, &format!("<p>{OTHER_STORY}</p>{start}{SHARED}{end}")), "{start}");
        assert!(has_text_of(&own, &format!("<p>{OTHER_STORY}</p><p>{STORY}</p>")), "{start}");
    }
}

#[test]
fn a_class_that_only_looks_like_a_box_or_a_link_left_open_hides_no_text() {
    for start in ["<div class='commentary'>", "<div class='post post-author-ann'>", "<p><a href='/a'>See</p>"]
    {
        assert!(has_text_of(&format!("{start}<p>{STORY}</p>"), &format!("<p>{STORY}</p>")), "{start}");
    }
}
