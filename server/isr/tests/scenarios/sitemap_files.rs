use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use proptest::{prelude::*, test_runner::RngSeed};
use purgeboard_isr::sitemap::{self, Role};

fn pages(file: &[u8]) -> Result<Vec<String>, String> {
    let mut urls = Vec::new();
    let text = sitemap::unpack(file).map_err(|error| error.to_string())?;
    sitemap::read(text, |entry| urls.extend((entry.role == Role::Page).then(|| entry.url.to_owned())))
        .map_err(|error| error.to_string())?;
    Ok(urls)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_way_to_publish_one_url_gives_that_url() {
    let plain = "<urlset><url><loc>http://site.test/a?x=1&amp;y=2</loc></url></urlset>";
    let utf16: Vec<u8> = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "<urlset><url><image:image><image:loc>http://site.test/i.png</image:loc></image:image><loc> <![CDATA[ http://site.test/a?x=1&y=2 ]]> </loc></url></urlset>",
        &format!(
            "\u{feff}\r\n<?xml version='1.0'?><?xml-stylesheet href='a.xsl'?><!-- made -->{plain}<!-- cached -->"
        ),
        "<s:urlset xmlns:s='x'><s:url><s:loc>http://site.test/a?x=1&#38;y=2</s:loc><xhtml:link rel='alternate' href='/de'/></s:url></s:urlset>",
        &plain.replace("&amp;", "&"),
        "<rss><channel><link>http://site.test/</link><item><link>http://site.test/a?x=1&amp;y=2</link></item></channel></rss>",
        "<feed><link href='/'/><entry><link rel='edit' href='/e'/><link href='http://site.test/a?x=1&amp;y=2'/></entry></feed>",
        "Our pages\r\n\r\n  http://site.test/a?x=1&y=2 \r\n",
    ];
    for file in
        texts.map(Vec::from).into_iter().chain([utf16, gzip(plain.as_bytes()), gzip(&gzip(plain.as_bytes()))])
    {
        assert_eq!(
            pages(&file).unwrap(),
            ["http://site.test/a?x=1&y=2"],
            "{}",
            String::from_utf8_lossy(&file)
        );
    }
}

#[test]
fn entities_stay_unexpanded_and_size_and_depth_are_capped() {
    let entity = "<!DOCTYPE urlset [<!ENTITY a 'expanded'>]><urlset><url><loc>/&a;</loc></url></urlset>";
    assert_eq!(pages(entity.as_bytes()).unwrap(), ["/\u{fffd}"]);
    assert!(pages(format!("<urlset>{}", "<a>".repeat(40)).as_bytes()).unwrap_err().contains("nested"));
    assert!(pages(&gzip(&[b' '; 1 << 20]).repeat(51)).unwrap_err().contains("larger than 50 MiB"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_file_gives_all_of_its_urls_or_an_error(urls in prop::collection::vec("/[a-zé&<'=?]{0,12}", 1..8), cut in any::<prop::sample::Index>()) {
        let entry = |url: &String| format!("<url><loc>{}</loc></url>\n", url.replace('&', "&amp;").replace('<', "&lt;"));
        let file = format!("<urlset>{}</urlset>", urls.iter().map(entry).collect::<String>());
        prop_assert_eq!(pages(file.as_bytes()), Ok(urls));
        prop_assert!(pages(&file.as_bytes()[..=cut.index(file.len() - 1)]).is_err());
    }

    #[test]
    fn an_entry_of_any_text_lies_inside_it(text in "(<urlset>|<url>|</url>|<loc>|</loc>|<link href='/'/>|&|;|<!\\[CDATA\\[|]]>|http|\r|\n|é|<|>){0,24}") {
        let _ = sitemap::read(text.as_bytes(), |entry| assert!(text.as_bytes().get(entry.span).is_some()));
    }
}
