//! What other pages are to a withdrawn one: a copy, a mention or nothing.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, header};
use model::Shown;
use names::Subject;
use purgeboard_content::{Census, Commonplace, Document, Hosts, Sighting, Sketch, Source, Watchlist, learn};
use serde_json::json;

const URL: &str = "/news/harbour";
const TITLE: &str = "Harbour director accused of taking secret payments";

#[derive(Debug, PartialEq)]
enum Verdict {
    Copy,
    Mention(Vec<Shown>),
    Nothing,
}

use Verdict::{Copy, Mention, Nothing};

/// Words that no other seed has.
fn prose(seed: &str, words: usize) -> String {
    let letter = |number: usize| char::from(b'a' + (number % 26) as u8);
    (0..words).map(|number| format!("{seed}{}{} ", letter(number), letter(number / 26))).collect()
}

fn story() -> String {
    prose("story", 120)
}

fn page(title: &str, content: &str) -> String {
    format!(
        "<title>{title} | Courier</title><nav><a href=/>Home</a></nav><main><h1>{title}</h1><p>{content}</p></main>"
    )
}

fn canonical(url: &str, page: &str) -> String {
    format!("<link rel=canonical href={url}>{page}")
}

fn read(url: &str, body: &str) -> Document {
    let kind = match body.as_bytes() {
        [b'{' | b'[', ..] => "application/json",
        [b'/', b'*', ..] => "application/javascript",
        [b'<', b'?', ..] => "text/xml",
        _ => "text/html",
    };
    let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(kind))]);
    Document::read(Source { host: "example.test", url, headers: &headers, body: body.as_bytes() })
}

fn subject(url: &str, body: &str) -> Subject {
    learn(&url.to_owned().into(), &read(url, body), None, &Hosts::default())
}

fn sighting(subject: &Subject, url: &str, body: &str) -> Option<Sighting> {
    let watchlist = Watchlist::from_iter([Arc::new(subject.clone())]);
    watchlist.sightings(&read(url, body), &Hosts::default()).pop().map(|(_, seen)| seen)
}

fn verdict(subject: &Subject, url: &str, body: &str) -> Verdict {
    sighting(subject, url, body).map_or(Nothing, |seen| if seen.is_copy { Copy } else { Mention(seen.shows) })
}

#[test]
fn the_story_is_learned_wherever_the_page_keeps_it() {
    let (story, record) = (story(), json!({ "title": TITLE, "body": story() }));
    let card = |slug| {
        format!("<article><h3><a href=/news/{slug}>{slug}</a></h3><p>{}</p></article>", prose(slug, 15))
    };
    let pick =
        |number| format!("<li><h2><a href=https://shop.test/{number}>Pick</a></h2><p>{story}</p></li>");
    for layout in [
        format!("<div><h1>{TITLE}</h1><p>{story}</p></div>{}{}", card("ferry"), card("bridge")),
        format!("<div><h1>{TITLE}</h1><p>{story}</p></div><article>{}</article>", prose("reply", 200)),
        format!("<div class='content sidebar-right'><h2>{TITLE}</h2><p>{story}</p></div>"),
        page(TITLE, &format!("<ol>{}{}</ol>", pick(1), pick(2))),
        format!("<div id=app></div><script>window.DATA = {record}</script>"),
        format!("<div id=app data-page='{record}'></div>"),
    ] {
        let quote = page("Other", &(prose("other", 60) + &story));
        assert_eq!(verdict(&subject(URL, &layout), "/q", &quote), Mention(vec![Shown::Text]), "{layout}");
    }
}

#[test]
fn copies_are_told_from_pages_that_only_resemble_it() {
    let subject = subject(URL, &page(TITLE, &story()));
    let (whole, record) = (page(TITLE, &story()), json!({ "title": TITLE, "body": story() }));
    let follow_up = page("The inquiry ends", &(prose("later", 300) + &prose("story", 20)));
    let all = || Mention(vec![Shown::Link, Shown::Title, Shown::Text]);
    for (url, body, expected) in [
        ("/news/harbour/print-version", whole.clone(), Copy),
        ("/m/1", canonical(URL, &whole), Copy),
        ("/api/posts/7", record.to_string(), Copy),
        ("/?route=/posts/7&_jsonp=cb", format!("/**/cb({record})"), Copy),
        (
            "/?route=/oembed",
            format!(
                "<?xml?><oembed><title>{TITLE}</title><html>&lt;a href='{URL}'&gt;Read&lt;/a&gt;</html></oembed>"
            ),
            Copy,
        ),
        ("/api/posts?slug=harbour", json!([record]).to_string(), Copy),
        ("/api/posts/slug/harbour", json!({ "posts": [record] }).to_string(), Copy),
        ("/api/posts?per_page=1", json!([record]).to_string(), Mention(vec![Shown::Title, Shown::Text])),
        ("/latest", canonical(URL, &whole), all()),
        ("/print.php", canonical(URL, &whole), all()),
        ("/news/harbour-all-clear", follow_up.clone(), Mention(vec![Shown::Text])),
        ("/news/harbour/full-inquiry", follow_up, Mention(vec![Shown::Text])),
        (
            "/news/harbour/api",
            canonical(URL, &page("Reference", &prose("api", 60))),
            Mention(vec![Shown::Link]),
        ),
    ] {
        assert_eq!(verdict(&subject, url, &body), expected, "{url}");
    }
}

#[test]
fn pages_that_share_most_of_their_text_are_no_copies() {
    let ad = |job: &str| page("Vacancy", &(prose(job, 6) + &prose("terms", 300)));
    let subject = subject("/jobs/cook", &ad("cook"));
    for url in ["/jobs/driver", "/jobs/cook-assistant", "/jobs/cook/night"] {
        assert_ne!(verdict(&subject, url, &ad("other")), Copy, "{url}");
    }
    assert_eq!(verdict(&subject, "/jobs/4711", &ad("cook")), Copy);
}

#[test]
fn a_title_is_found_through_spans_and_under_its_own_slug() {
    let subject = subject(URL, &page(TITLE, &story()));
    for (url, shown) in [
        ("/a", format!("<span>H</span>{}", &TITLE[1..])),
        ("/b", TITLE.replace("payments", "<span>payment</span>s")),
        ("/c", format!("<span>{TITLE}</span><span>new</span>")),
        ("/video/harbour-director-accused-of-taking-secret-payments", TITLE.to_owned()),
    ] {
        assert_eq!(verdict(&subject, url, &page("Watch", &shown)), Mention(vec![Shown::Title]), "{url}");
    }
    assert_eq!(
        verdict(&subject, &format!("/?s={}", TITLE.replace(' ', "+")), &page("Results", TITLE)),
        Nothing
    );
}

#[test]
fn only_a_real_translation_is_spared() {
    let languages = "<link rel=alternate hreflang=de href=/de/hafen><link rel=alternate hreflang=en-GB href=/uk/harbour>\
                     <link rel=alternate hreflang=x-default href=/>";
    let subject = subject(URL, &format!("{languages}{}", page(TITLE, &story())));
    let linking = |title| page(title, &format!("<a href={URL}>English</a> {}", prose("wort", 60)));
    assert_eq!(verdict(&subject, "/de/hafen", &linking("Hafen")), Nothing);
    assert_eq!(verdict(&subject, "/", &linking("Courier")), Mention(vec![Shown::Link]));
    assert_eq!(verdict(&subject, "/uk/harbour", &canonical(URL, &page(TITLE, &story()))), Copy);
}

#[test]
fn a_footer_is_boilerplate_and_a_quote_or_teaser_is_not() {
    let (footer, lead) = (prose("footer", 40), prose("story", 40));
    let whole = story() + &footer;
    let is_dropped = |pages: usize, title: Option<&str>, content: &str, beside: &str| {
        let mut subject = subject(URL, &page(TITLE, &whole));
        let mut common = Commonplace::of(&subject);
        for seed in (0..pages).map(|number| prose("x", 26).split(' ').nth(number).unwrap().to_owned()) {
            let other = page(title.unwrap_or(&seed), &(prose(&seed, 60) + content)) + beside;
            common.count(&sighting(&subject, &format!("/news/{seed}"), &other).unwrap());
        }
        common.take_out_of(&mut subject, &Census::default())
    };
    assert!(is_dropped(3, None, &footer, ""));
    assert!(!is_dropped(2, None, &lead, ""), "two follow-ups");
    assert!(!is_dropped(12, None, &whole, ""), "the whole story");
    assert!(!is_dropped(12, None, "", &format!("<aside>{lead}</aside>")), "a box for the top story");
    assert!(!is_dropped(1, Some(TITLE), "", ""), "its video");
    assert!(is_dropped(3, Some(TITLE), "", ""), "a column");
}

#[test]
fn a_stock_phrase_in_japanese_is_no_passage() {
    let text = "市の港湾局長が三つの海運会社から長年にわたり秘密の支払いを受け取っていたことが本紙の調べで分かった。関係者によると支払いは海外の口座を経由していた。";
    let subject = subject(URL, &page("港湾局長", text));
    assert_eq!(
        verdict(&subject, "/a", &page("天気", "ことが本紙の調べで分かった。関係者によると晴れ")),
        Nothing
    );
    assert_eq!(verdict(&subject, "/b", &page("続報", &text[..120])), Mention(vec![Shown::Text]));
}

#[test]
fn a_page_of_one_short_sentence_is_known_by_all_of_it() {
    for sentence in ["Jane Roe was arrested on Monday.", "She was arrested last Monday."] {
        let subject = subject(URL, &page("Arrest", sentence));
        assert_eq!(verdict(&subject, "/people", &page("People", sentence)), Mention(vec![Shown::Text]));
        assert_eq!(verdict(&subject, "/other", &page("People", "Nobody was arrested on Monday.")), Nothing);
    }
}

#[test]
fn a_small_sketch_rules_out_nearly_every_other_story_and_never_one_that_quotes_it() {
    let text = |seed: &str| prose(seed, 600) + &prose(&format!("{seed}x"), 600);
    let watchlist = Watchlist::from_iter([Arc::new(subject(URL, &page(TITLE, &text("story"))))]);
    let may_show = |text: &str| watchlist.may_be_in(&Sketch::of(&read("/other", &page("Other", text)), 850));
    assert!((0..100).filter(|number| may_show(&text(&format!("other{number}")))).count() <= 5);
    assert!(may_show(&(text("other") + &prose("story", 15))));
}
