//! The addresses at which frameworks serve a page's data, or an image in another size.

use std::borrow::Cow;

use url::{Position, Url};

use self::Convention::*;
use super::query;

enum Convention {
    /// The page's path, and then this.
    Suffix(&'static str),
    /// The page's path, this, and then anything.
    Infix(&'static str),
    /// A folder, so many segments of the framework's own, the page's path, and an ending.
    Wrapped { folder: &'static str, own_segments: usize, ending: &'static str },
    /// Beneath this folder, `a-300x200.jpg` and `a-scaled.jpg` are sizes of `a.jpg`.
    SizeInName { folder: &'static str },
    /// An address that takes the original's in this parameter.
    Resizer { path: &'static str, parameter: &'static str },
}

/// The first that fits applies. Each may stand beneath a base path.
const CONVENTIONS: &[Convention] = &[
    Wrapped { folder: "/_next/data/", own_segments: 1, ending: ".json" }, // Next.js, Pages Router
    Wrapped { folder: "/page-data/", own_segments: 0, ending: "/page-data.json" }, // Gatsby
    Suffix("/index.html"),
    Infix(".segments/"), // Next.js
    Infix("/__next."),
    Suffix(".prefetch.rsc"),
    Suffix(".rsc"),
    Suffix("/_payload.json"), // Nuxt
    Suffix("/_payload.js"),
    Suffix("/__data.json"), // SvelteKit
    Suffix("__data.json"),
    Suffix("/q-data.json"),            // Qwik
    Suffix("/index.pagecontext.json"), // Vike
    Suffix("/_root.data"),             // React Router
    Suffix("/_.data"),
    Suffix(".data"),
    Resizer { path: "/_next/image", parameter: "url" },
    Resizer { path: "/_vercel/image", parameter: "url" },
    Resizer { path: "/.netlify/images", parameter: "url" },
    Resizer { path: "/_image", parameter: "href" }, // Astro
    Wrapped { folder: "/_ipx/", own_segments: 1, ending: "" }, // Nuxt
    Wrapped { folder: "/cdn-cgi/image/", own_segments: 1, ending: "" }, // Cloudflare
    Wrapped { folder: "/files/styles/", own_segments: 2, ending: "" }, // Drupal
    SizeInName { folder: "/uploads/" },             // WordPress
];

/// For a cache that is purged one address at a time, where each costs a call.
pub const COMMON_COMPANIONS: [&str; 3] = ["/index.html", "/_payload.json", "/__data.json"];

const IMAGE_ENDINGS: [&str; 6] = [".jpg", ".jpeg", ".png", ".gif", ".webp", ".avif"];

fn strip_ending<'a>(path: &'a str, ending: &str) -> Option<&'a str> {
    let (rest, end) = path.split_at_checked(path.len().checked_sub(ending.len())?)?;
    end.eq_ignore_ascii_case(ending).then_some(rest)
}

impl Convention {
    fn page_of<'a>(&self, path: &'a str) -> Option<Cow<'a, str>> {
        match self {
            Suffix(ending) => strip_ending(path, ending).map(Cow::from),
            Infix(mark) => path.split_once(mark).map(|(page, _)| page.into()),
            Wrapped { folder, own_segments, ending } => {
                let (base, rest) = strip_ending(path, ending)?.split_once(folder)?;
                let page = rest.splitn(own_segments + 1, '/').nth(*own_segments)?;
                // A resizer takes a whole URL too, whose slashes are folded by now.
                let absolute = page.strip_prefix("https:/").or(page.strip_prefix("http:/"));
                let page = absolute.and_then(|url| url.split_once('/')).map_or(page, |(_, path)| path);
                // Drupal keeps the original in the folder that holds its styles.
                let kept = folder.strip_suffix("/styles/").unwrap_or_default();
                let page = format!("{base}{kept}/{page}");
                Some(page.strip_suffix("/index").unwrap_or(&page).to_owned().into())
            }
            SizeInName { folder } => {
                let ending = IMAGE_ENDINGS.into_iter().find(|ending| path.ends_with(ending))?;
                let (name, size) = path[..path.len() - ending.len()].rsplit_once('-')?;
                let is_number = |text: &str| text.parse::<u16>().is_ok();
                let is_size = matches!(size, "scaled" | "rotated")
                    || size.split_once('x').is_some_and(|(wide, high)| is_number(wide) && is_number(high));
                (is_size && name.contains(folder)).then(|| format!("{name}{ending}").into())
            }
            Resizer { .. } => None,
        }
    }
}

/// `a.jpg.webp` is `a.jpg` in another format.
fn original_format(path: &str) -> Option<&str> {
    let original = path.strip_suffix(".webp").or_else(|| path.strip_suffix(".avif"))?;
    IMAGE_ENDINGS.iter().any(|ending| original.ends_with(ending)).then_some(original)
}

/// For a companion such as `/a/_payload.json`, the path of its page, without a trailing slash.
pub fn page_of(path: &str) -> Option<Cow<'_, str>> {
    let path = path.strip_suffix('/').unwrap_or(path);
    if !path.contains('.') {
        return None;
    }
    let unconverted = original_format(path);
    let path = unconverted.unwrap_or(path);
    let Some(page) = CONVENTIONS.iter().find_map(|convention| convention.page_of(path)) else {
        return unconverted.map(Cow::from);
    };
    // A resizer may be given one of WordPress's sizes.
    let mut sizes = CONVENTIONS.iter().filter(|convention| matches!(convention, SizeInName { .. }));
    Some(sizes.find_map(|convention| Some(convention.page_of(&page)?.into_owned().into())).unwrap_or(page))
}

/// The parameter that names the original, if this is the path of an image resizer.
pub fn resizer_parameter(path: &str) -> Option<&'static str> {
    let given = path.strip_suffix('/').unwrap_or(path);
    CONVENTIONS.iter().find_map(|convention| match convention {
        Resizer { path, parameter } if given.ends_with(path) => Some(*parameter),
        _ => None,
    })
}

/// What an address resizes.
pub(super) enum Original {
    /// By its path and query.
    Own(String),
    /// By a URL whose host may be anybody's: its path, and the one parameter that names it.
    Anywhere { path: String, parameter: String },
}

pub(super) fn resized_by(path: &str, query: &str) -> Option<Original> {
    let wanted = resizer_parameter(path)?;
    let parameter = query::parameters(query).find(|parameter| parameter.name() == wanted)?;
    // The base only lends its syntax.
    let base = Url::parse("http://site.invalid/").ok()?;
    let original = base.join(&parameter.decoded().1).ok().filter(|original| original.path() != "/")?;
    Some(if original.host() == base.host() {
        Original::Own(original[Position::BeforePath..Position::AfterQuery].to_owned())
    } else {
        Original::Anywhere { path: original.path().to_owned(), parameter: parameter.0.to_owned() }
    })
}

/// The page of an address that may also be a thing of its own. It goes with that page, but not the page with it.
pub(super) fn likely_page_of(path: &str, query: &str) -> Option<String> {
    let file = path.strip_suffix('/').unwrap_or(path);
    // Next.js exports `/a` as `a.html`, and its data as `a.txt`.
    let is_routed = || query::parameters(query).any(|parameter| parameter.is_of_a_router());
    if let Some(page) =
        file.strip_suffix(".html").or_else(|| file.strip_suffix(".txt").filter(|_| is_routed()))
    {
        return Some(page.strip_suffix("/index").unwrap_or(page).to_owned());
    }
    // It names the locale in a data file's address even where the page's has none.
    if let Some((base, _)) = file.split_once("/_next/data/") {
        let page = page_of(file)?;
        let in_locale = page.strip_prefix(base)?.strip_prefix('/')?;
        let locale = in_locale.split('/').next()?;
        return (locale.split('-').next()?.len() == 2)
            .then(|| format!("{base}{}", &in_locale[locale.len()..]));
    }
    match resized_by(path, query)? {
        Original::Anywhere { path, .. } => Some(path),
        Original::Own(_) => None,
    }
}
