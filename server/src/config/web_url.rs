use std::str::FromStr;

use serde::Deserialize;
use url::Url;

/// It may hold a secret, so an error does not repeat it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct WebUrl(pub Url);

impl FromStr for WebUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        drivers::web_url(text).map(Self)
    }
}

impl TryFrom<String> for WebUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
