//! A `[[site.upstream]]` or `[[site.edge]]` table.

use std::{path::PathBuf, str::FromStr};

use control::{Cloudflare, Dialect, Driver, Fastly, Target, Varnish, Webhook};
use model::Layer;
use serde::Deserialize;

use super::{options::WebUrl, source::Source};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TargetTable {
    kind: Kind,
    name: Option<String>,
    url: Option<WebUrl>,
    dialect: Option<Dialect>,
    service: Option<String>,
    zone: Option<String>,
    token_env: Option<String>,
    token_file: Option<PathBuf>,
    secret_env: Option<String>,
    secret_file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Varnish,
    Fastly,
    Cloudflare,
    Webhook,
}

impl TargetTable {
    pub fn check(&self, layer: Layer, has_hosts: bool, source: &Source) -> Result<Target, String> {
        let (kind, takes): (_, &[_]) = match self.kind {
            Kind::Varnish => ("varnish", &["dialect"]),
            Kind::Fastly => ("fastly", &["service", "token_env", "token_file"]),
            Kind::Cloudflare => ("cloudflare", &["zone", "token_env", "token_file"]),
            Kind::Webhook => ("webhook", &["secret_env", "secret_file"]),
        };
        let given = [
            ("dialect", self.dialect.is_some()),
            ("service", self.service.is_some()),
            ("zone", self.zone.is_some()),
            ("token_env", self.token_env.is_some()),
            ("token_file", self.token_file.is_some()),
            ("secret_env", self.secret_env.is_some()),
            ("secret_file", self.secret_file.is_some()),
        ];
        if let Some((key, _)) = given.iter().find(|(key, is_given)| *is_given && !takes.contains(key)) {
            return Err(format!(
                "a {kind} target has no `{key}`: it takes `name`, `url`, `{}`",
                takes.join("`, `")
            ));
        }
        if layer == Layer::Upstream && !has_hosts && matches!(self.kind, Kind::Fastly | Kind::Cloudflare) {
            return Err(format!("{kind} purges a URL by its host: give the site `hosts`"));
        }

        let needs = |key: &str| format!("a {kind} target needs {key}");
        let url = |default: &str| {
            self.url.clone().or_else(|| default.parse().ok()).map(|url| url.0).ok_or_else(|| needs("`url`"))
        };
        let id = |key: &str, id: &Option<String>| {
            let id = id
                .as_deref()
                .map(str::trim)
                .filter(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric()));
            id.map(str::to_owned).ok_or_else(|| needs(&format!("`{key}`, an id of letters and digits")))
        };
        let token = || {
            secret("token", &self.token_env, &self.token_file, source)?
                .ok_or_else(|| needs("`token_env` or `token_file`"))
        };
        let driver = match self.kind {
            Kind::Varnish => {
                Driver::Varnish(Varnish { url: url("")?, dialect: self.dialect.unwrap_or_default() })
            }
            Kind::Fastly => Driver::Fastly(Fastly {
                api: url("https://api.fastly.com")?,
                service: id("service", &self.service)?,
                token: token()?,
            }),
            Kind::Cloudflare => Driver::Cloudflare(Cloudflare {
                api: url("https://api.cloudflare.com")?,
                zone: id("zone", &self.zone)?,
                token: token()?,
            }),
            Kind::Webhook => Driver::Webhook(Webhook {
                url: url("")?,
                key: secret("secret", &self.secret_env, &self.secret_file, source)?,
            }),
        };

        let name = self.name.clone().unwrap_or_else(|| {
            if layer == Layer::Edge { kind.to_owned() } else { format!("upstream-{kind}") }
        });
        let is_plain = (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if !is_plain || [Target::WITHDRAW_HOOK, Target::ULTIMATE].contains(&name.as_str()) {
            return Err(format!(
                "{name:?} cannot name a target: pick up to 64 letters, digits, `-`, `_` or `.`"
            ));
        }
        Ok(Target { name, layer, driver })
    }
}

/// Reads what `KEY_env` or `KEY_file` names. An error never repeats the secret.
pub(super) fn secret<T: FromStr<Err: std::fmt::Display>>(
    key: &str,
    variable: &Option<String>,
    file: &Option<PathBuf>,
    source: &Source,
) -> Result<Option<T>, String> {
    let (place, text) = match (variable, file) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => return Err(format!("both `{key}_env` and `{key}_file` are given: keep one")),
        // A secret that was pasted in place of a name must not reach the log.
        (Some(name), None)
            if name.len() > 64
                || !name
                    .bytes()
                    .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_') =>
        {
            return Err(format!(
                "`{key}_env` is the name of a variable, in capitals, and not the secret itself"
            ));
        }
        (Some(name), None) => {
            (format!("the variable {name}"), std::env::var(name).map_err(|_| "it is not set".to_owned()))
        }
        (None, Some(file)) => (
            format!("the file {}", file.display()),
            std::fs::read_to_string(source.beside(file)).map_err(|cause| cause.to_string()),
        ),
    };
    let parse = |text: String| {
        text.trim_start_matches('\u{feff}').trim().parse().map_err(|why: T::Err| why.to_string())
    };
    text.and_then(parse).map(Some).map_err(|why| format!("{place}: {why}"))
}
