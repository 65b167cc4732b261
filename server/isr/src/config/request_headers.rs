//! What each of a request's headers means for the store.

use std::sync::LazyLock;

use http::{HeaderName, HeaderValue};
use names::NameList;

/// Sent by browsers and crawlers, by frameworks' routers, and by CDNs, load balancers and tracers.
const FAMILIAR: &str = "
    accept-* cache-control content-length content-type dnt early-data expect from if-* keep-alive max-forwards origin
    pragma purpose range save-data te upgrade via device-memory downlink dpr ect rtt viewport-width width
    access-control-request-method access-control-request-headers prefer
    sec-gpc sec-purpose sec-speculation-tags sec-browsing-topics sec-cookie-deprecation sec-ms-gec* x-sec-purpose
    available-dictionary dictionary-id attribution-reporting-* service-worker* ping-from
    ping-to http2-settings proxy-connection proxy-authorization a-im amp-cache-transform
    x-moz x-purpose x-client-data x-browser-* x-chrome-* x-fb-* x-operamini-* x-ucbrowser-*
    x-wap-profile x-firefox-* x-edge-shopping-flag
    rsc next-router-* next-url next-hmr-refresh x-nextjs-data x-deployment-id x-sveltekit-*
    x-forwarded-for x-real-ip true-client-ip client-ip x-client-ip x-cluster-client-ip x-original-forwarded-for
    cdn-loop surrogate-capability purgeboard-purge
    cf-ray cf-visitor cf-connecting-* cf-ip* cf-region* cf-timezone cf-postal-code cf-metro-code cf-pseudo-ipv4
    cf-worker cf-ew-via cf-warp-tag-id cf-device-type cf-bot-score cf-verified-bot* cf-ja3-hash cf-ja4 cf-threat-score
    cloudfront-* x-amz-cf-id x-amzn-tls-* x-amzn-waf-* fastly-client* fastly-ff fastly-ssl fastly-orig-* fastly-temp-xff
    fastly-debug* fastly-original-* fastly-vary-string x-timer x-varnish akamai-* x-akamai-* x-azure-* x-fd-* x-appgw-*
    x-arr-log-id x-arr-ssl x-site-deployment-id x-appservice-proto was-default-hostname
    x-appengine-c* x-appengine-region x-appengine-https x-client-region x-envoy-*
    x-vercel-id x-vercel-ip-* x-vercel-forwarded-for x-vercel-proxied-for x-vercel-deployment-url x-vercel-ja*
    x-nf-client-connection-ip x-nf-geo x-country x-country-code x-geo-* x-geoip-* geoip-* fly-client-ip
    fly-forwarded-* fly-region do-connecting-ip rndr-id render-proxy-ttl x-railway-edge x-sucuri-* incap-*
    cdn-host cdn-serverid cdn-serverzone cdn-pullzoneid cdn-proxyver cdn-requestcountrycode cdn-requeststatecode
    cdn-mobiledevice cdn-connectionid cdn-loopcount cdn-ja4 x-pull x-edge-location x-nginx-proxy x-bluecoat-via
    x-request-start x-queue-start x-unique-id connect-time total-route-time
    x-accel-internal x-https l5d-dst-* x-client-geo-location x-client-geo-region
    traceparent tracestate baggage b3 x-b3-* x-datadog-* newrelic x-newrelic-* x-dynatrace* x-ot-span-context
    request-context x-instana-* elastic-apm-traceparent x-cloud-trace-context";

/// Proxies and apps send these too, but they can change a page's links or its method, or leave it empty.
const MISLEADING: &str = "
    x-original-host disguised-host x-waws-unencoded-url x-scheme x-url-scheme x-protocol front-end-https
    x-http-method x-http-method-override x-method-override x-middleware-prefetch x-original-uri";

/// How the names of headers end that only number a request, or say where it came from.
const HARMLESS_ENDINGS: [&str; 9] = [
    "request-id",
    "requestid",
    "trace-id",
    "traceid",
    "-trace",
    "correlation-id",
    "-ip",
    "clientip",
    "-port",
];

/// Parts of the names of keys and identities.
const IDENTIFYING: &str = "
    auth key token secret pass cred sess user member account customer tenant client login identi principal mail jwt
    cert nonce access role oidc cookie signature bearer uid eppn group remote shib appid app-id owner subscri";

/// Shorter words and numbers are rarely secrets.
const SHORTEST_SECRET: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HeaderRole {
    /// It reaches a shared fetch.
    Familiar,
    /// It is left out of a shared fetch.
    Ignored,
    /// It shapes no page that others get, unless that page varies on it.
    Unfamiliar,
    Credential,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct HeaderRules {
    pub ignored: NameList,
    /// The same for every visitor, as a CDN's secret for the origin is.
    pub shared: NameList,
}

impl HeaderRules {
    /// An origin that gives a lifetime also vouches for its `Vary`. Under a ttl nobody does.
    pub(crate) fn role(&self, name: &HeaderName, value: &HeaderValue, is_under_ttl: bool) -> HeaderRole {
        static KNOWN: LazyLock<NameList> = LazyLock::new(|| NameList::of(FAMILIAR));
        static LEFT_OUT: LazyLock<NameList> = LazyLock::new(|| NameList::of(MISLEADING));
        let name = match name.as_str() {
            "host"
            | "user-agent"
            | "accept"
            | "accept-encoding"
            | "accept-language"
            | "referer"
            | "cookie"
            | "connection"
            | "priority"
            | "upgrade-insecure-requests" => return HeaderRole::Familiar,
            "authorization" => return HeaderRole::Credential,
            // Android's apps send their own name in it, and scripts a word that asks for a fragment.
            "x-requested-with" if value.as_bytes().contains(&b'.') => return HeaderRole::Ignored,
            name if name.starts_with("sec-fetch-") || name.starts_with("sec-ch-") => {
                return HeaderRole::Familiar;
            }
            name => name,
        };
        if self.shared.contains(name.as_bytes()) {
            HeaderRole::Familiar
        } else if self.ignored.contains(name.as_bytes()) || LEFT_OUT.contains(name.as_bytes()) {
            HeaderRole::Ignored
        } else if KNOWN.has_whole(name.as_bytes()) || HARMLESS_ENDINGS.iter().any(|end| name.ends_with(end)) {
            HeaderRole::Familiar
        } else if may_identify(name) {
            HeaderRole::Credential
        } else if KNOWN.contains(name.as_bytes()) {
            HeaderRole::Familiar
        } else if may_be_secret(value.as_bytes()) {
            HeaderRole::Credential
        } else if is_under_ttl || name.starts_with("x-") || name.contains('_') {
            HeaderRole::Unfamiliar
        } else {
            HeaderRole::Familiar
        }
    }
}

/// Whether a header or cookie of this name, in lower case, may be a key or an identity.
pub(crate) fn may_identify(name: &str) -> bool {
    IDENTIFYING.split_ascii_whitespace().any(|part| name.contains(part))
}

/// A long word with a digit, a UUID, or an e-mail address.
fn may_be_secret(value: &[u8]) -> bool {
    let has_long_word = |is_part: fn(&u8) -> bool| {
        value
            .split(|byte| !is_part(byte))
            .any(|word| word.len() >= SHORTEST_SECRET && word.iter().any(u8::is_ascii_digit))
    };
    has_long_word(u8::is_ascii_alphanumeric)
        || has_long_word(|byte| byte.is_ascii_hexdigit() || *byte == b'-')
        || value.contains(&b'@')
}
