//! Articles of 20 KB, each with its own text: `/story/N`. And the HTML docs of Rust, with copies planted.

use std::{fmt::Write, path::PathBuf, sync::LazyLock};

pub const STORIES: usize = 100_000;
/// One story in 10,000 has it.
pub const RARE_NAME: &str = "Ottilie Quarrington";
const BYTES: usize = 20_000;
const WORDS: usize = 1_200;

struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % end
    }

    /// As in prose, a word's frequency falls with its rank.
    fn words(&mut self, count: usize, text: &mut String) {
        static VOCABULARY: LazyLock<Vec<String>> = LazyLock::new(|| {
            let mut random = Random(1);
            let mut word = |rank: usize| {
                (0..2 + (rank + 1).ilog(5))
                    .map(|_| char::from(b"eeetaaoinshrdlucmfwypg"[random.below(22)]))
                    .collect()
            };
            (0..1 << 15).map(&mut word).collect()
        });
        for _ in 0..count {
            let ranks = 2 << self.below(15);
            text.extend([&*VOCABULARY[self.below(ranks)], " "]);
        }
    }
}

fn title(number: usize) -> String {
    let mut title = String::new();
    Random(!(number as u64) * 77).words(7, &mut title);
    title
}

pub fn story(number: usize) -> String {
    let (mut random, title) = (Random(number as u64 * 31 + 7), title(number));
    let mut page = format!(
        "<!doctype html><html><head><title>{title}| News</title><link rel=canonical href=/story/{number}></head><body><nav><ul>"
    );
    for section in 0..50 {
        let _ = write!(
            page,
            "<li class=\"menu-item menu-item-{section}\"><a href=\"/section/{section}/\">Section {section}</a></li>"
        );
    }
    let _ = write!(page, "</ul></nav><main><article><h1>{title}</h1>");
    for _ in 0..WORDS / 60 {
        page.push_str("<p class=\"wp-block-paragraph\">");
        random.words(60, &mut page);
        page.push_str("</p>");
    }
    if number % 10_000 == 17 {
        page.push_str(RARE_NAME);
    }
    page.push_str("</article><aside>");
    for other in (0..10).map(|_| random.below(STORIES)) {
        let _ = write!(page, "<h3><a href=\"/story/{other}\">{}</a></h3>", self::title(other));
    }
    page.push_str("</aside></main>");
    while page.len() < BYTES {
        let _ = write!(page, "<div class=\"slot slot-{}\" style=\"margin:0 auto\"></div>", random.below(90));
    }
    page
}

pub static DOCS: LazyLock<PathBuf> = LazyLock::new(|| {
    let sysroot = std::process::Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    PathBuf::from(String::from_utf8(sysroot).unwrap().trim()).join("share/doc/rust/html")
});

/// Where a page of the docs has copies: one with no canonical, and one far away with one.
pub fn copies_of(path: &str) -> [String; 2] {
    [
        format!("/print{path}"),
        format!("/mirror?id={}", path.bytes().map(|byte| format!("{byte:02x}")).collect::<String>()),
    ]
}

pub fn doc(url: &str) -> Option<String> {
    let mirrored = url.strip_prefix("/mirror?id=").map(|id| {
        (0..id.len() / 2)
            .map(|at| char::from(u8::from_str_radix(&id[2 * at..][..2], 16).unwrap()))
            .collect::<String>()
    });
    let path = mirrored.as_deref().or(url.strip_prefix("/print")).unwrap_or(url);
    let page = std::fs::read_to_string(DOCS.join(path.strip_prefix("/docs/")?)).ok()?;
    Some(if mirrored.is_some() {
        page.replacen("<head>", &format!("<head><link rel=canonical href={path}>"), 1)
    } else {
        page
    })
}
