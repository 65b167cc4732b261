//! The addresses at which frameworks serve a page's data, or an image in another size.

use std::borrow::Cow;

use url::{Position, Url};

use self::Convention::*;

enum Convention {
    /// The page's path, and then this.
    Suffix(&'static str),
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
    Suffix("/index.txt"), // Next.js, exported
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
            Wrapped { folder, own_segments, ending } => {
                let (base, rest) = strip_ending(path, ending)?.split_once(folder)?;
                let page = rest.splitn(own_segments + 1, '/').nth(*own_segments)?;
                // Drupal keeps the original in the folder that holds its styles.
                let kept = folder.strip_suffix("/styles/").unwrap_or_default();
                let page = format!("{base}{kept}/{page}");
                Some(page.strip_suffix("/index").unwrap_or(&page).to_owned().into())
            }
            SizeInName { folder } => {
                let ending = IMAGE_ENDINGS.into_iter().find(|ending| path.ends_with(ending))?;
                let (name, size) = path[..path.len() - ending.len()].rsplit_once('-')?;
                let is_number = |text: &str| text.parse::<u16>().is_ok();
                let is_size = size == "scaled"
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
pub(crate) fn page_of(path: &str) -> Option<Cow<'_, str>> {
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
pub(crate) fn resizer_parameter(path: &str) -> Option<&'static str> {
    let given = path.strip_suffix('/').unwrap_or(path);
    CONVENTIONS.iter().find_map(|convention| match convention {
        Resizer { path, parameter } if given.ends_with(path) => Some(*parameter),
        _ => None,
    })
}

/// The path and query of the image that an address resizes.
pub(super) fn resized_by(path: &str, query: &str) -> Option<String> {
    let parameter = resizer_parameter(path)?;
    let (_, original) = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == parameter)?;
    // The base only lends its syntax.
    let original = Url::parse("http://site/").ok()?.join(&original).ok()?;
    Some(original[Position::BeforePath..Position::AfterQuery].to_owned()).filter(|original| original != "/")
}
