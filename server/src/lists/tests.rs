use super::*;

fn read(text: &str) -> (Vec<String>, Vec<String>) {
    let list = urls(text, 100).unwrap_or_else(|error| panic!("{text:?}: {error:?}"));
    let warnings = list.warnings().collect();
    (list.names, warnings)
}

#[test]
fn every_way_to_save_two_urls_gives_those_two() {
    for text in [
        "/a\n/b?x=1\n",
        "/a\r/b?x=1\r",
        "\u{feff}URL\r\n\r\n /a \r\n# later\r\n/b?x=1",
        "/a, /b?x=1;",
        "/a,/b?x=1",
        "/a;;/b?x=1;;\n,,",
        "/a\t/b?x=1",
        "\"/a\",\"/b?x=1\"",
        "\"/a /b?x=1\"",
        "“/a” </b?x=1>",
        "\u{200e}/a\u{200b},\u{a0}\u{202a}/b?x=1\u{202c}",
        "Title,URL\nFirst,/a\n#1 tip,/b?x=1",
        "Title,URL\r#1 tip,/a\r\"# 2\",/b?x=1",
        "#,Title,URL\n1,A,/a\n2,B,/b?x=1",
        ",url\n0,/a\n1,/b?x=1",
        "# From the CMS, today\nTitle, URL\n# a remark, no more\nA, \"/a\"\nB, /b?x=1",
        "Title;URL;Hits, all\n\"A; and more\";/a;3,5\n;;\nB;\"/b?x=1\";4\n",
        "sep=;\r\nURL;Title\r\n/a;A, b\r\n/b?x=1;B\r\n",
        "\u{feff}\"sep=|\"\nURL|Title\n/a|A\n/b?x=1|B",
        "sep=,\nURL\n/a\n/b?x=1",
        "url\ttitle\n/a\tA, first\n/b?x=1\t\n",
        "A, first\t/a\tsee /c\nB\t/b?x=1\n",
        "URL,Notes\n/a,\"Moved from\nthere,\n\n# \"\"old\"\"\"\n/b?x=1,/c is its twin",
        "Title,URL\n\"Two\r\nlines\",\u{200b}/a\u{a0}\n5\" nails,\u{feff}/b?x=1",
        "Title,URL\nBoth,\"/a\n/b?x=1\"",
        "Title,URL,Notes\nA,/a\n\nB,/b?x=1,,,,",
        "Title,URL\nHello, world,/a\n/b?x=1",
        "Title,URL\nA,/a,ask legal\nB,\"/b?x=1\",urgent",
        "Title,URL\nA,/a\nTitle,URL\nB,/b?x=1",
        "Address,Canonical\n/a,/a\n/b?x=1,",
    ] {
        assert_eq!(read(text), (vec!["/a".into(), "/b?x=1".into()], vec![]), "{text:?}");
    }
    for text in ["\"/a,b c\"", "Title,URL\nA,\"/a,b c\"", "Title\tURL\nA\t/a,b c", "Title;URL\nA;/a,b c"] {
        assert_eq!(read(text).0, ["/a,b c"], "{text:?}");
    }
}

#[test]
fn a_cell_is_one_url_unless_more_than_a_blank_parts_it() {
    let warning = "line 2 is read as one URL with a blank: \"/docs /a.pdf\"";
    assert_eq!(read("Title,URL\nA,\"/docs /a.pdf\""), (vec!["/docs /a.pdf".into()], vec![warning.into()]));
    assert_eq!(read("Title,URL\nA,\"/a, /b http://x.test/c\"").0, ["/a", "/b", "http://x.test/c"]);
}

#[test]
fn a_row_that_is_left_out_is_reported() {
    for (text, warning) in [
        ("URLs to purge, Monday\n/a", "line 1 is left out as a title: \"URLs to purge, Monday\""),
        ("about\n/a", "line 1 is left out as a title: \"about\""),
        ("Pages of site.example\n/a", "line 1 is left out as a title: \"Pages of site.example\""),
        ("/a\n#/b", "line 2 is left out as a comment: \"#/b\""),
        ("/a\nTotal: 1", "line 2 is left out as a total: \"Total: 1\""),
        ("Old pages,,\n\nTitle,URL,Hits\nA,/a,1", "line 1 is left out as a title: \"Old pages,,\""),
        ("For https://x.test\nTitle,URL\nA,/a", "line 1 is left out as a title: \"For https://x.test\""),
        ("First,about\nSecond,/a", "line 1 is left out as a title: \"First,about\""),
        ("Title,URL\r\n\r\nDraft,\r\nA,/a", "line 3 has no URL: \"Draft,\""),
        ("Title,URL\r\"A\rB\",/a\rDraft,-", "line 4 has no URL: \"Draft,-\""),
        ("URL,Hits\n/a,3\nGrand Total,3", "line 3 has no URL: \"Grand Total,3\""),
        ("URL,Hits\n/a,3\nMade on Monday,", "line 3 has no URL: \"Made on Monday,\""),
        ("URL,Hits\n#/b,1\n/a,3", "line 2 is left out as a comment: \"#/b,1\""),
        ("Title,URL\nA,/a\n#3 tip,", "line 3 has no URL: \"#3 tip,\""),
        ("Title\tURL\tHits\nA\t/a\t3\nTotal\t\t3", "line 3 has no URL: \"Total  3\""),
        (
            "Title\tURL\n\"Hello\t/b\nWorld\"\t/a",
            "line 2 has a URL in a cell of several lines, which is left out: \"Hello /b World\"",
        ),
        (
            "Title,URL,Notes\nA,/a,\"see\n/b\"",
            "line 2 has a URL in a cell of several lines, which is left out: \"see /b\"",
        ),
        ("Notes,URL\n/b,/a", "line 2 has a URL in a column of text, which is left out: \"/b\""),
    ] {
        assert_eq!(read(text), (vec!["/a".into()], vec![warning.into()]), "{text:?}");
    }
    let (_, warnings) = read(&format!("Title,URL\nA,/a\n{}", "Draft,\n".repeat(25)));
    assert_eq!((warnings.len(), warnings[10].as_str()), (11, "15 more lines are left out"));
}

#[test]
fn a_line_that_could_be_misread_is_named() {
    for (text, number, why) in [
        ("/a,Title", 1, "not one or more URLs"),
        ("First,/a\nSecond,/b", 1, "not one or more URLs"),
        ("site.example/a\n/b", 1, "not one or more URLs"),
        ("/a\n\nb", 3, "not one or more URLs"),
        ("about", 1, "none follows"),
        ("Title,URL", 1, "none follows"),
        ("/my page", 1, "not one or more URLs"),
        ("url,referrer\n/a,/b", 2, "second column"),
        ("url,referrer\n/a,\n,/b", 3, "second column"),
        ("Title,URL\nA,blog/a\nB,/b", 2, "in place of its URL"),
        ("Title,URL\nA,/a\nB,about", 3, "in place of its URL"),
        ("Title,URL\nA,/a\nB;/b", 3, "not a row"),
        ("Title,URL\nA,/a,b", 2, "more cells"),
        ("URLs, for Monday\n/a\n/b,c", 3, "more cells"),
        ("Title,URL\nA,/a\n#2 tip,site.test/b\nC,/c", 3, "in place of its URL"),
        ("Title,URL\nA,/a\n# 2 tip,site.test/b", 3, "a row or a comment"),
        ("Title,URL\nHome,page\nB,/b", 2, "in place of its URL"),
        ("/a?next=/x,/y", 1, "not one or more URLs"),
        ("Title,URL\nA,/a\n# Old,/b", 3, "a row or a comment"),
        ("URL,Title\n/a,\"A\n/b,B", 2, "opens a quote"),
        ("Title,URL\n\"A,/a\n\"B\",/b", 2, "opens a quote"),
        ("Title,URL\nA,\"/a\nand others\"", 2, "more than URLs"),
    ] {
        let error = urls(text, 100).expect_err(text);
        assert!(
            matches!(&error, ListError::Unclear { line, cause, .. } if *line == number && cause.contains(why)),
            "{text:?}: {error:?}"
        );
    }
}

#[test]
fn every_word_is_a_tag() {
    let list = tags("\u{feff}a; b,\"c\"\r\n# remark\n#d\n", 100).unwrap();
    assert_eq!(list.names, ["a", "b", "c"]);
    assert!(list.warnings().eq(["line 3 is left out as a comment (write %23 for the # of a tag): \"#d\""]));
    assert!(matches!(tags("a;b", 100), Err(ListError::Unclear { line: 1, .. })));
}

#[test]
fn reading_stops_at_the_limit() {
    for (read, text) in [(urls as Reader, "/a /b /c"), (urls, "T,URL\n,/a\n,/b\n,/c"), (tags, "a b c")] {
        assert_eq!(read(text, 3).unwrap().names.len(), 3);
        assert_eq!(read(text, 2).unwrap_err(), ListError::TooLong);
    }
}

#[test]
fn a_name_that_the_console_fills_in_reads_back_as_itself() {
    for url in ["/a", "/img/w_1,h_2/a.jpg", "/a;b", "/a,/b", "/a,"] {
        assert_eq!(read(&model::Draft::of_url(url).urls).0, [url]);
    }
    assert_eq!(read(&model::Draft::of_url("/say\"hi\" /b").urls).0, ["/say%22hi%22%20/b"]);
    for tag in ["post:1", "#news", "a;b", "say\"hi\"", "“hi”"] {
        let names = tags(&model::Draft::of_tag(tag).tags, 1).unwrap().names;
        assert_eq!(names[0].parse::<names::Tag>(), tag.parse());
    }
}
