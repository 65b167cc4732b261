//! The console's files, built into the binary. Each name holds a hash, so browsers keep them for good.

use std::{
    hash::{DefaultHasher, Hasher},
    sync::LazyLock,
};

use app::documents::Assets;
use axum::response::{IntoResponse, Response};
use http::header;

const STYLESHEET: &str = concat!(
    include_str!("../../../style/base.css"),
    include_str!("../../../style/layout.css"),
    include_str!("../../../style/components.css"),
);

struct File {
    path: String,
    media_type: &'static str,
    bytes: &'static [u8],
}

impl File {
    fn new(extension: &str, media_type: &'static str, bytes: &'static [u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(bytes);
        Self { path: format!("/assets/console-{:x}.{extension}", hasher.finish()), media_type, bytes }
    }
}

static FILES: LazyLock<[File; 4]> = LazyLock::new(|| {
    [
        File::new("css", "text/css; charset=utf-8", STYLESHEET.as_bytes()),
        File::new("svg", "image/svg+xml", include_bytes!("../../../style/icon.svg")),
        // Both are empty if the toolchain had no WebAssembly target.
        File::new("js", "text/javascript", include_bytes!(concat!(env!("OUT_DIR"), "/console.js"))),
        File::new("wasm", "application/wasm", include_bytes!(concat!(env!("OUT_DIR"), "/console_bg.wasm"))),
    ]
});

pub static ASSETS: LazyLock<Assets> = LazyLock::new(|| {
    let [stylesheet, icon, script, wasm] = &*FILES;
    Assets {
        stylesheet: stylesheet.path.clone(),
        icon: icon.path.clone(),
        browser_half: (!wasm.bytes.is_empty()).then(|| (script.path.clone(), wasm.path.clone())),
    }
});

pub fn at(path: &str) -> Option<Response> {
    let file = FILES.iter().find(|file| file.path == path)?;
    let headers =
        [(header::CONTENT_TYPE, file.media_type), (header::CACHE_CONTROL, "max-age=31536000, immutable")];
    Some((headers, file.bytes).into_response())
}
