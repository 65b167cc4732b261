use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};

/// 256 random bits, safe in a URL, a header or a cookie.
pub fn random_text() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

/// A random name that is short enough to show.
pub fn random_id() -> String {
    hex::encode(rand::random::<[u8; 8]>())
}

/// SHA-256 of the parts, each ended by a line feed, in hex. Random secrets need no slower hash.
pub fn digest(parts: &[&str]) -> String {
    let hasher =
        parts.iter().fold(Sha256::new(), |hasher, part| hasher.chain_update(part).chain_update("\n"));
    hex::encode(hasher.finalize())
}
