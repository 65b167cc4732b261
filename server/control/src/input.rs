//! Checks on what callers send.

use isr::limits;
use model::{Code, Problem};
use names::{Selection, SelectionError, Tag, UrlRule};
use url::{Position, Url};

use crate::sites::Site;

/// One line of text that both databases can store and index.
pub(crate) fn line<'a>(field: &str, text: &'a str, longest: usize) -> Result<&'a str, Problem> {
    let text = text.trim();
    let (cause, fix) = if text.is_empty() {
        ("is empty".to_owned(), "Fill it in.")
    } else if text.chars().count() > longest {
        (format!("is longer than {longest} characters"), "Shorten it.")
    } else if text.contains(char::is_control) {
        ("has a line break or control character".to_owned(), "Remove it.")
    } else {
        return Ok(text);
    };
    Err(Code::InvalidRequest.because(format!("The {field} {cause}."), fix))
}

pub(crate) fn reason(text: &str) -> Result<String, Problem> {
    const LONGEST: usize = 2_000;
    if text.chars().count() > LONGEST {
        return Err(Code::InvalidRequest.because(
            format!("The reason is longer than {LONGEST} characters."),
            "Shorten it, or link to the rest.",
        ));
    }
    Ok(text.trim().to_owned())
}

pub(crate) fn tag(text: &str) -> Result<Tag, Problem> {
    text.parse().map_err(|why| {
        Code::InvalidRequest
            .because(format!("The tag {text:?} cannot be used: {why}."), "Correct it and try again.")
    })
}

/// A path, or an absolute URL on any host.
pub(crate) fn any_url(text: &str) -> Result<UrlRule, Problem> {
    let text = line("URL", text, limits::URL_BYTES)?;
    match Url::parse(text).ok().filter(Url::has_host) {
        Some(url) => Ok(url[Position::BeforePath..Position::AfterQuery].to_owned().into()),
        None if text.starts_with('/') => Ok(text.split('#').next().unwrap_or(text).to_owned().into()),
        None => Err(Code::InvalidRequest
            .because(format!("{text:?} is not a URL."), "Start it with `/`, `http://` or `https://`.")),
    }
}

pub(crate) fn selection(
    site: &Site,
    tags: &[String],
    urls: &[String],
    prefixes: &[String],
) -> Result<Selection, Problem> {
    site.rules().select(tags, urls, prefixes).map_err(|error| match error {
        SelectionError::TooMany(_) => {
            Code::TooLarge.because(format!("{error}."), "Split them over several calls.")
        }
        SelectionError::Invalid { .. } => {
            Code::InvalidRequest.because(format!("{error}."), "Correct it and try again.")
        }
    })
}

/// A path and query as a browser would send them. The base only lends its syntax.
pub fn as_requested(url: &str) -> String {
    Url::parse(&format!("http://site{url}"))
        .map_or_else(|_| url.to_owned(), |url| url[Position::BeforePath..].to_owned())
}
