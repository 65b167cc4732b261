use std::io::Write;

use content::sitemap::{self, Role, Text};
use flate2::{Compression, write::GzEncoder};
use proptest::{prelude::*, test_runner::RngSeed};

fn pages(file: &[u8]) -> Result<Vec<String>, String> {
    let (mut unpacked, mut urls) = (Vec::new(), Vec::new());
    sitemap::unpack(file, &http::HeaderMap::new(), &mut unpacked).map_err(|error| error.to_string())?;
    Text::decode(&unpacked, None)
        .read(|entry| urls.extend((entry.role == Role::Page).then(|| entry.url.to_owned())))
        .map_err(|error| error.to_string())?;
    Ok(urls)
}

fn without_gone(file: &str) -> String {
    let kept = Text::decode(file.as_bytes(), None).without(|url| url == "/gone");
    String::from_utf8(kept.unwrap_or(file.into())).unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

const WARNING: &str =
    "<br />\n<b>Warning</b>:  Undefined $a->b in <b>/var/www/it's.php</b> on line <b>3</b><br />\n";

#[test]
fn every_way_to_publish_one_url_gives_that_url() {
    let url = "http://site.test/a?x=1&y=2";
    let plain = "<urlset><url><loc>http://site.test/a?x=1&amp;y=2</loc></url></urlset>";
    let utf16: Vec<u8> = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "<urlset><url><image:image><image:loc>http://site.test/i.png</image:loc></image:image><loc> <![CDATA[ http://site.test/a?x=1&y=2 ]]> </loc></url></urlset>",
        &plain.replace("<url>", "<url><image xmlns='i'><loc>/i.png</loc><url>/i.png</url></image>"),
        &format!(
            "\u{feff}\u{feff}\r\n<?xml version='1.0'?><?xml-stylesheet href='a.xsl'?><!-- made -->{plain}<!-- cached -->"
        ),
        "<s:urlset xmlns:s='x'><s:url><s:loc>http://site.test/a?x=1&#38;y=2</s:loc><xhtml:link rel='alternate' href='/de'/></s:url></s:urlset>",
        &plain.replace("&amp;", "&"),
        &plain.replace("<url>", "<!-- <url><loc>/old</loc></url> --><url>"),
        &format!("<?xml version='1.0' encoding='utf-16'?>{plain}"),
        "<rss><channel><link>http://site.test/</link><item><link>http://site.test/a?x=1&amp;y=2</link></item></channel></rss>",
        "<feed><link href='/'/><entry><link rel='edit' href='/e'/><link href='http://site.test/a?x=1&amp;y=2'/></entry></feed>",
        &format!("Our pages\r\n\r\n  {url} \r\n"),
        &format!("\u{feff}{url}\t2027-01-01"),
        &format!("{WARNING}<?xml version='1.0'?>{plain}{WARNING}"),
        &format!("{}{plain}", WARNING.repeat(500)),
        &format!("\nDeprecated: a < b in /var/www/x.php\n/var/www/y.php\n<?xml version='1.0'?>{plain}"),
        &format!("{WARNING}{url}"),
        &format!("<b>Warning</b>: x<br />\n{url}"),
        &format!("{url} 2027-01-01T10:00:00Z"),
        &format!("{url}, 0.5, daily"),
        &plain.replace("urlset", "sm:urlset"),
        &plain.replace("<url>", "").replace("</url>", ""),
        &format!("<rss><item><guid>{url}</guid></item></rss>"),
        &format!("<rss><item><guid>/?p=1</guid><link>{url}</link></item></rss>"),
        &format!(
            "<rdf:RDF><channel><link>/</link><rdf:li rdf:resource='{url}'/></channel><item><link>{url}</link></item></rdf:RDF>"
        ),
        &plain.replace("<loc>", &format!("{WARNING}<loc>{WARNING}")),
    ];
    let packed = gzip(plain.as_bytes());
    let signed = [&packed[..], b"\n<!-- cached -->"].concat();
    for file in texts.map(Vec::from).into_iter().chain([utf16, gzip(&packed), packed, signed]) {
        assert_eq!(pages(&file), Ok(vec![url.to_owned()]), "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn a_mistake_in_one_entry_spoils_no_other() {
    let (gone, after) = ("<url><loc>/gone</loc></url>", "<url><loc>/b</loc><c>it's \"b\"</c></url></urlset>");
    let captions = [
        "a<br>b",
        "</p>",
        "<p><i>a</p>",
        "1 < 2",
        "I <3 it's",
        "<a href='x>",
        "<!x",
        "<!-- a",
        "<?a",
        "&nbsp; &",
    ];
    let entries =
        captions.map(|text| format!("<url><image:caption>{text}</image:caption><loc>/a</loc></url>"));
    let others = [
        "<url><loc>/a</loc>",
        "<url><loc>/a</url>",
        "<url><br><loc>/a</loc><lastmod>2027",
        "<URL><LOC>/a</loc></url></urlset><urlset>",
        &format!("<url><loc>/a</loc>{}</url>", "<br>".repeat(100)),
    ];
    for entry in entries.iter().map(String::as_str).chain(others) {
        let file = format!("<urlset>{entry}{gone}{after}");
        assert_eq!(pages(file.as_bytes()).unwrap(), ["/a", "/gone", "/b"], "{file}");
        assert_eq!(without_gone(&file), format!("<urlset>{entry}{after}"));
    }
}

#[test]
fn a_url_is_cut_from_wherever_a_file_lists_it() {
    for (before, cut, after) in [
        ("<urlset>", "<url><loc>/gone</loc><lastm", ""),
        ("<url><loc>/a</loc></url>", "<url><loc>/gone</loc></url>", ""),
        ("<urlset>", "<url><loc>/gone</loc>", "</urlset>"),
        ("<urlset><url>", "<x:link rel=alternate href='/gone'>", "<loc>/a</loc></url></urlset>"),
        (
            "<urlset><url><loc>/a</loc>",
            "<image:image><image:loc>/gone</image:loc></image:image>",
            "</url></urlset>",
        ),
        ("<sitemapindex>", "<sitemap><loc>/gone</loc></sitemap>", "</sitemapindex>"),
        ("\u{feff}", "/gone\n", "/a\n"),
        ("/gone,1\n/gone too\n", "/gone 2027-01-01\n/gone,0.5\n", "/a\n"),
        ("<sm:urlset>", "<url><loc>/gone</loc></url>", "</sm:urlset>"),
        ("<urlset>", "<loc>/gone</loc>", "<url><loc>/a</loc></url></urlset>"),
        ("<urlset><url><loc>/a</loc>", "<loc>/gone</loc>", "</url></urlset>"),
        (
            "<urlset><url><loc>/a</loc>",
            "<x:link rel='Alternate' href='/gone'/><x:link rel='amphtml' href='/gone'/>",
            "</url></urlset>",
        ),
        ("<rss>", "<item><guid>/gone</guid></item>", "</rss>"),
        ("<rdf:RDF>", "<rdf:li rdf:resource='/gone'/><item><link>/gone</link></item>", "</rdf:RDF>"),
    ] {
        assert_eq!(without_gone(&[before, cut, after].concat()), [before, after].concat());
    }
}

#[test]
fn prose_that_mentions_a_url_tag_is_no_sitemap() {
    for text in ["Usage\n\n  submit <url>\n", "<html><p>Run curl <url> to fetch</p></html>"] {
        assert!(pages(text.as_bytes()).unwrap_err().contains("not a sitemap"), "{text}");
        assert_eq!(without_gone(text), text);
    }
}

#[test]
fn entities_stay_unexpanded_and_size_and_time_are_capped() {
    let entity = "<!DOCTYPE urlset [<!ENTITY a 'expanded'>]><urlset><url><loc>/&a;</loc></url></urlset>";
    assert_eq!(pages(entity.as_bytes()).unwrap(), ["/\u{fffd}"]);
    assert!(pages(&gzip(&[b' '; 1 << 20]).repeat(51)).unwrap_err().contains("larger than 50 MiB"));
    for endless in ["<a>", "<", "<!--"] {
        let file = format!("<urlset><url>{}", endless.repeat(100_000));
        assert!(pages(file.as_bytes()).unwrap_err().contains("breaks off"));
    }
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
    fn no_text_hides_the_entry_after_it(text in "(<urlset>|</urlset>|<url>|</url>|<loc>|</loc>|<link href='/'/>|<br>|&|;|'|<!\\[CDATA\\[|<!--|]]>|http|\r|\n|é|\u{feff}|<|>|</){0,24}") {
        let kept = without_gone(&format!("<urlset>{text}<url><loc>/gone</loc></url></urlset>"));
        prop_assert!(!kept.contains("/gone"), "{kept}");
    }
}
