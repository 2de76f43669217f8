use super::*;

fn title(name: &str, text: &str) -> Option<String> {
    Format::of(Path::new(name))?.title(text)
}

#[test]
fn front_matter_comes_before_the_first_heading() {
    for (front_matter, expected) in [
        ("---\ntitle: Plain # a comment\n---", "Plain"),
        ("---\r\nlayout: {{ x }}\r\ntitle: \"Say \\\"hi\\\"\"\r\n---", "Say \"hi\""),
        ("---\ntitle: 'It''s: here'\n---", "It's: here"),
        ("---\ntitle: >-\n  Two\n  lines\ntags: []\n---", "Two lines"),
        ("+++\ntitle = 'In TOML'\n+++", "In TOML"),
        ("---\nmenu:\n  title: Nested\n---", "Heading"),
        ("---\ntitle:\n---", "Heading"),
    ] {
        let text = format!("{front_matter}\n# Heading\n");
        assert_eq!(title("a.md", &text).as_deref(), Some(expected), "{front_matter}");
    }
}

#[test]
fn the_first_heading_is_the_title_without_its_markup() {
    for (name, text, expected) in [
        ("a.md", "```sh\n# comment\n```\n## The `x` [link](y) ![badge](z) {#id}", "The x link"),
        ("a.MD", "Under\r\n=====\r\n", "Under"),
        ("a.md", "<h1 align=\"center\">\n  Centred\n</h1>\n\n# Later", "Centred"),
        ("a.rst", ".. _label:\n\n:mod:`os` --- Tools\n===================\n", "os --- Tools"),
        ("a.rst.txt", "..\n\n\n\n\n=======\n Inset\n=======\n", "Inset"),
        ("a.adoc", "// comment\n= The Guide\n:toc:\n\n== Part", "The Guide"),
        ("a.html", "<TITLE>Fish &amp;\n chips</TITLE><h1>Menu</h1>", "Fish & chips"),
        ("a.html", "<title></title><h1 id=x>A <em>b</em>c</h1>", "A bc"),
        ("a.txt", "git-add(1)\n==========\n", "git-add(1)"),
    ] {
        assert_eq!(title(name, text).as_deref(), Some(expected), "{text}");
    }
}

#[test]
fn other_text_has_no_title() {
    assert_eq!(title("a.py", "# A comment\n"), None);
    assert_eq!(title("a.md", "Only text.\n\n#\n"), None);
    assert_eq!(title("a.txt", "a\nb\nc\nd\n\nTotal\n-----\n"), None);
}

#[test]
fn the_visible_text_of_html_keeps_its_line_numbers() {
    let html = "x\"><style>\np {}\n</style><p\nid=a>one&#10;two</p>\n<b>th</b>ree<a href=";
    let text = Format::Html.visible_text(html);
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    assert_eq!(lines, ["", "", "", "one two", "three"]);
}

#[test]
fn a_title_is_found_whatever_ends_the_lines() {
    for ending in ["\n", "\r\n", "\r"] {
        for (format, text) in [
            (Format::Markdown, "---\ntitle: Guide\n---\n# Heading\n"),
            (Format::Markdown, "# Guide\nText.\n"),
            (Format::ReStructuredText, "Guide\n=====\n\nText.\n"),
        ] {
            assert_eq!(format.title(&text.replace('\n', ending)).as_deref(), Some("Guide"));
        }
    }
}
