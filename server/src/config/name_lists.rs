//! A site's lists of cookies, headers and parameters.

use anyhow::Result;
use serde::Deserialize;
use toml::Spanned;

use super::source::Source;

#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub(super) struct Names(Vec<Spanned<String>>);

impl Names {
    pub fn cookies(&self, source: &Source) -> Result<Vec<String>> {
        self.read(source, |name| Ok(name.to_owned()))
    }

    pub fn headers(&self, source: &Source) -> Result<Vec<String>> {
        self.read(source, |name| {
            let name = name.to_ascii_lowercase();
            let takes = |header: &str| {
                name.strip_suffix('*').map_or(name == header, |start| header.starts_with(start))
            };
            if takes("authorization") || takes("cookie") {
                return Err("Authorization and Cookie cannot be listed: name the other headers");
            }
            Ok(name)
        })
    }

    pub fn parameters(&self, source: &Source) -> Result<Vec<String>> {
        self.read(source, |name| match name {
            "*" => Err("a withdrawal of `/?p=5` would then block `/`: give a route query = [] instead"),
            name => Ok(name.to_ascii_lowercase()),
        })
    }

    fn read(
        &self,
        source: &Source,
        check: impl Fn(&str) -> Result<String, &'static str>,
    ) -> Result<Vec<String>> {
        let read = |name: &Spanned<String>| {
            let text = name.get_ref().trim();
            let checked = if text.is_empty() || text.contains([' ', ',', ';', '=', '&']) {
                Err("write each name alone, in its own quotes")
            } else if text.strip_suffix('*').unwrap_or(text).contains('*') {
                Err("`*` stands only at the end of a name")
            } else if text.starts_with('@') && text != "@defaults" {
                Err("the built-in names are written \"@defaults\"")
            } else {
                check(text)
            };
            checked.map_err(|fix| source.error(name.span(), format!("{text:?} cannot be used: {fix}")))
        };
        self.0.iter().map(read).collect()
    }
}
