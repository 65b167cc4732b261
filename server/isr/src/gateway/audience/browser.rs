//! How a browser opens a page.

use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

const CHROME_ACCEPT: &str = "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,\
                             image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7";
const FIREFOX_AND_SAFARI_ACCEPT: &str = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8";
const ENGLISH: &str = "en-US,en;q=0.9";

/// The fields in which browsers differ, and on which origins vary.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Browser {
    pub(super) accept: String,
    pub(super) language: Option<String>,
}

impl Browser {
    /// It asks for no language. If an origin picks one without saying so in `Vary`, this gets its default.
    pub fn neutral() -> Self {
        Self { accept: CHROME_ACCEPT.to_owned(), language: None }
    }

    /// Those that any site can expect.
    pub(super) fn common(language: Option<&str>) -> [Self; 2] {
        let language = language.unwrap_or(ENGLISH);
        [CHROME_ACCEPT, FIREFOX_AND_SAFARI_ACCEPT]
            .map(|accept| Self { accept: accept.to_owned(), language: Some(language.to_owned()) })
    }

    /// All but `User-Agent`.
    pub fn fields(&self) -> HeaderMap {
        let fields = [
            ("accept", Some(self.accept.as_str())),
            ("accept-language", self.language.as_deref()),
            ("accept-encoding", Some("gzip")),
            ("upgrade-insecure-requests", Some("1")),
            ("sec-fetch-dest", Some("document")),
            ("sec-fetch-mode", Some("navigate")),
        ];
        let field = |(name, value): (_, Option<&str>)| {
            Some((HeaderName::from_static(name), HeaderValue::from_str(value?).ok()?))
        };
        fields.into_iter().filter_map(field).collect()
    }
}
