//! The keys of a `[[site.upstream]]` or `[[site.edge]]` table, as a driver reads them.

use std::{collections::BTreeMap, fmt::Display, path::Path, str::FromStr};

use model::Layer;
use url::Url;

/// One table. An error never repeats a value from it, which may be a secret.
pub struct TargetConfig<'a> {
    pub layer: Layer,
    pub keys: &'a BTreeMap<String, String>,
    /// Where a relative path counts from.
    pub folder: &'a Path,
}

impl TargetConfig<'_> {
    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.keys.get(key).map(String::as_str)
    }

    pub(crate) fn kind(&self) -> &str {
        self.text("kind").unwrap_or_default()
    }

    pub(crate) fn name(&self) -> String {
        match (self.text("name"), self.layer) {
            (Some(name), _) => name.to_owned(),
            (None, Layer::Edge) => self.kind().to_owned(),
            (None, _) => format!("upstream-{}", self.kind()),
        }
    }

    fn needs(&self, what: &str) -> String {
        format!("a {} target needs {what}", self.kind())
    }

    pub(crate) fn url(&self, default: Option<&str>) -> Result<Url, String> {
        let text = self.text("url").or(default).ok_or_else(|| self.needs("`url`"))?;
        web_url(text).map_err(|why| format!("`url`: {why}"))
    }

    /// A vendor's name for a service, which goes into the path of a call.
    pub(crate) fn id(&self, key: &str) -> Result<String, String> {
        (self.text(key).map(str::trim))
            .filter(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
            .map(str::to_owned)
            .ok_or_else(|| self.needs(&format!("`{key}`, an id of letters and digits")))
    }

    /// The first choice is the default.
    pub(crate) fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T, String> {
        let chosen = choices.iter().find(|(name, _)| self.text(key).is_none_or(|text| text == *name));
        chosen.map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            format!("`{key}` is one of `{}`", names.join("`, `"))
        })
    }

    pub(crate) fn secret<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>, String> {
        let file = self.text(&format!("{key}_file")).map(|file| self.folder.join(file));
        read_secret(key, self.text(&format!("{key}_env")), file.as_deref())
    }

    pub(crate) fn token(&self) -> Result<ApiToken, String> {
        self.secret("token")?.ok_or_else(|| self.needs("`token_env` or `token_file`"))
    }
}

pub fn web_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "it is not a URL that starts with http:// or https://".to_owned())
}

/// Reads what `KEY_env` or `KEY_file` names. An error never repeats the secret.
pub fn read_secret<T: FromStr<Err: Display>>(
    key: &str,
    variable: Option<&str>,
    file: Option<&Path>,
) -> Result<Option<T>, String> {
    let is_variable = |name: &str| {
        name.len() <= 64
            && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
    };
    let (place, text) = match (variable, file) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => return Err(format!("both `{key}_env` and `{key}_file` are given: keep one")),
        // A secret that was pasted in place of a name must not reach the log.
        (Some(name), None) if !is_variable(name) => {
            return Err(format!(
                "`{key}_env` is the name of a variable, in capitals, and not the secret itself"
            ));
        }
        (Some(name), None) => {
            (format!("the variable {name}"), std::env::var(name).map_err(|_| "it is not set".to_owned()))
        }
        (None, Some(file)) => (
            format!("the file {}", file.display()),
            std::fs::read_to_string(file).map_err(|cause| cause.to_string()),
        ),
    };
    let parse = |text: String| {
        text.trim_start_matches('\u{feff}').trim().parse().map_err(|why: T::Err| why.to_string())
    };
    text.and_then(parse).map(Some).map_err(|why| format!("{place}: {why}"))
}

/// A credential. It has no `Debug` or `Display`, so it cannot be logged by mistake.
#[derive(PartialEq)]
pub(crate) struct ApiToken(String);

impl ApiToken {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl FromStr for ApiToken {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_token = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        is_token.then(|| Self(text.to_owned())).ok_or("it must be one token, with no blank inside")
    }
}
