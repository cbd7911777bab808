//! Tests of reading web pages.

use std::time::{Duration, Instant};

use structout_documents::{Document, DocumentError, DocumentErrorKind};

use crate::{location, shared_files};

fn read(html: impl Into<Vec<u8>>) -> Result<Document, DocumentError> {
    Document::from_bytes("page.html", html)
}

#[track_caller]
fn assert_text(html: impl Into<Vec<u8>>, expected: &str) {
    assert_eq!(read(html).unwrap().text().trim_end(), expected);
}

#[test]
fn blocks_are_lines_with_numbers() {
    let page = read(
        "<title>Order</title><h2>Fish &amp;\n chips</h2><p> </p><p>One<br>two</p>\
         <pre>a  b\n c</pre><dl><dt>Term<dd>Meaning</dl><img alt='A logo'><!-- note -->",
    )
    .unwrap();

    let text = "Order\n\n## Fish & chips\nOne\ntwo\na  b\n c\nTerm\n  Meaning\nA logo\n";
    assert_eq!(page.text(), text);
    for (value, number) in [("Order", 1), ("chips", 2), ("two", 3), ("logo", 7)] {
        assert_eq!(location(&page, value).paragraph, Some(number));
    }
}

#[test]
fn lists_have_their_real_numbers() {
    assert_text(
        "<ol start=4><li>a<ul><li>b</ul><li hidden>x<li>c<li value=9><p>d<p>e</ol>\
         <ol reversed type=I><li>f<li>g</ol><ol type=a start=27><li>h</ol>",
        "4. a\n  - b\n5. c\n9. d\ne\nII. f\nI. g\naa. h",
    );
}

#[test]
fn forms_show_their_values_but_no_secrets() {
    assert_text(
        "Name<input value=Sample><input type=PASSWORD value=x><input type=hidden value=x>\
         <input type=checkbox checked>Yes<input type=radio>No\
         <select><option>S<option selected>M</select><select><option>Red<option>Blue</select>\
         <textarea>Leave it\noutside</textarea>",
        "Name Sample [x] Yes [ ] No M Red\nLeave it\noutside",
    );
}

#[test]
fn the_encoding_is_the_marks_or_the_declared_one() {
    assert_text(b"<meta charset=latin1>caf\xe9", "café");
    assert_text(
        b"<meta http-equiv=content-type content='text/html; charset=koi8-r'>\xc4\xc1",
        "да",
    );
    assert_text(b"<?xml version='1.0' encoding='iso-8859-15'?><p>\xa4", "€");
    assert_text("\u{feff}<meta charset=latin1>café", "café");
    assert_text("<!-- <meta charset=latin1> -->café", "café");
    assert_text("<meta charset=utf-16>café", "café");
    assert_text(b"\xff\xfe<\0p\0>\0\xe9\0", "é");

    let error = read(b"<p>caf\xe9").unwrap_err();
    assert!(error.to_string().contains("not valid UTF-8"), "{error}");
}

#[test]
fn columns_are_aligned_under_merged_cells() {
    let page = read(
        "<table><caption>Items</caption><tfoot><tr><td colspan=2>Total<td>9</tfoot>\
         <tr><th>Kind<th>Name<th>Price<tr><td rowspan=2>Fruit<td><p>Red<p>apple<td>4\
         <tr><td>Pear<br>\tripe<td>5<tr><td><td>&nbsp;<td>0</table>After",
    )
    .unwrap();

    let rows = "Kind\tName\tPrice\nFruit\tRed apple\t4\n\tPear ripe\t5\n\t\t0\nTotal\t\t9";
    assert_eq!(page.text(), format!("Items\n{rows}\n\nAfter\n"));
    assert_eq!(location(&page, "apple").paragraph, Some(6));
    assert_eq!(location(&page, "9").paragraph, Some(12));
}

#[test]
fn layout_tables_keep_the_inner_rows() {
    let items = "<table><tr><td>Tea<td width=9><td>3.50<tr><td>Cake<td><td>4.00</table>";
    let rows = "Tea\t3.50\nCake\t4.00";

    assert_text(
        format!("<table><tr><td>&nbsp;<td><h1>Receipt</h1><p>Thanks</p>{items}<td></table>"),
        &format!("# Receipt\nThanks\n\n{rows}"),
    );
    assert_text(
        format!("<table><tr><td>Menu<td>{items}</table>"),
        &format!("Menu\n\n{rows}"),
    );
    assert_text(format!("<table><tr><th>{items}</table>"), rows);
    assert_text(
        "<table><tr><td><table><tr><td><img src=a><td>Tea</table><td>3.50</table>",
        "Tea\t3.50",
    );
}

#[test]
fn hidden_text_is_left_out() {
    for attributes in [
        "hidden",
        "style='DISPLAY : /* a */ None !important; display: block'",
        "style='visibility:hidden'",
        "style='font-size:0px'",
        "style='font:0/0 a'",
        "style='opacity:0.0'",
        "style='max-height:0;overflow:hidden'",
        "style='max-height:0;mso-hide:all'",
        "style='position:absolute;left:-9999px'",
        "style='text-indent:-999em'",
        "class='a gone'",
        "id=gone",
        "class=mobile",
    ] {
        let sheet = "<style>@import 'a'; p.gone, body #gone { display: none } p { display: block }\
            .mobile { display: none } \
            @media (max-width: 600px) { .mobile { display: block } }</style>";
        assert_text(
            format!("{sheet}<p {attributes}>no <b style='font-size:2em'>no</b></p>yes"),
            "yes",
        );
    }
    assert_text(
        "<script>no</script><template>no<style>p{display:none}</style></template><p>yes",
        "yes",
    );
}

#[test]
fn visible_text_is_kept() {
    for html in [
        "<div style='font-size:0'>no<div style='font-size:14px'>yes",
        "<div style='font-size:0'><img alt=yes>",
        "<div style='font-size:0'><p style='font:bold 12px/0 serif'>yes",
        "<style>p{font-size:1rem}</style><div style='font-size:0'><p>yes",
        "<div style='visibility:hidden'>no<b style='visibility:visible'>yes",
        "<p style='opacity:0.5;left:-9999px;height:0'>yes",
        "<p style='opacity:0;animation:fade 1s forwards'>yes",
        "<a style='mso-hide:all'>yes",
        "<body style='display:none'><noscript>yes",
        "<style>@media print{p{display:none}}</style><p>yes",
        "<style media=print>p{display:none}</style><p>yes",
        "<style>p::before,p:empty,div p{display:none}</style><p>yes",
        "<style>:is(a,p,b) i{display:none}</style><p>yes",
        "<style>.a.b{display:block}.a{display:none}</style><p class='a b'>yes",
        "<style>.a{display:none}.a:first-child{display:block}</style><p class=a>yes",
        "<style>.a{display:none}.a:not(.b, .c){display:block}</style><p class=a>yes",
        "<style>.a{display:none}</style><p class=a style='display:block'>yes",
        "<style>.a{display:none}@media(min-width:9px){.m\\:b{display:block}}</style>\
         <p class='a m:b'>yes",
    ] {
        let text = read(html).map(|page| page.text().to_owned());
        assert_eq!(text.ok().as_deref(), Some("yes\n"), "{html}");
    }
}

#[test]
fn inline_elements_make_no_false_number() {
    for (html, text) in [
        ("12<sup>50</sup>", "12^50"),
        ("<sup>1</sup>100<sup>2</sup><sup>3</sup>", "^1 100^2 3"),
        (
            "1<sup>st</sup> H<sub>2</sub>O 10<sub>2</sub>",
            "1st H2O 10_2",
        ),
        (
            "<span class=whole>12</span><span class=cents>50</span>",
            "12 50",
        ),
        ("12<small>50</small>", "12 50"),
        ("<p style='display:flex'><b>2</b><b>$5</b>", "2 $5"),
        ("<b>1</b>2<wbr>5&shy;0<span>.00</span>", "1250.00"),
        ("<del>20 EUR </del>15 EUR", "~~20 EUR~~ 15 EUR"),
        ("<s>20</s>15", "~~20~~15"),
        ("<b style='text-decoration:line-through'>20</b>", "~~20~~"),
    ] {
        assert_text(html, text);
    }
}

#[test]
fn sloppy_pages_are_read() {
    for (start, piece) in [
        ("", "<p>x"),
        ("", "<p><font size=2>x"),
        ("<ul>", "<li>x"),
        ("<table>", "<td>x"),
        ("<table>", "<tr><td colspan=99999999999>x<td>"),
        ("", "x<br>"),
    ] {
        let page = read(start.to_owned() + &piece.repeat(5000)).unwrap();
        assert_eq!(page.text().matches('x').count(), 5000);
        assert!(page.text().len() < 30_000);
    }
    assert_text("<table><tr><td>".repeat(120) + "x", "x");
}

#[test]
fn pages_past_a_limit_are_refused_quickly() {
    let numbered = |count, piece: &str| -> String {
        (0..count)
            .map(|n: usize| piece.replace('N', &n.to_string()))
            .collect()
    };

    for html in [
        "<div>".repeat(600),
        "<div>".repeat(500_000),
        "<table><td>".repeat(100_000),
        format!("<p>{}{}", numbered(400, "<b id=N>"), "<p>x".repeat(5000)),
        format!("<p {}>", numbered(500_000, "aN='>' ")),
        format!("<table>{}", "<tr><td rowspan=0 colspan=1000>x".repeat(5000)),
        format!("<style>{}</style>", numbered(110_000, ".aN{top:0}")),
        format!(
            "<style>{}</style>{}",
            numbered(5000, "p{top:Npx}"),
            "<p>x".repeat(5000)
        ),
    ] {
        let start = Instant::now();
        let kind = read(&*html).map_err(|error| error.kind()).err();
        assert_eq!(kind, Some(DocumentErrorKind::TooLarge), "{html:.40}");
        assert!(start.elapsed() < Duration::from_secs(30), "{html:.40}");
    }
}

#[test]
fn scrambled_markup_is_read() {
    let pieces: Vec<_> =
        "<table> <tr> <td> </td> </table> <th\trowspan=0> <tbody> <caption> <svg> \
        <math> <foreignObject> </svg> <select> <option> <template> </template> <b> </b> <s> <sup> \
        <a> <p> <li> <ol> <pre> <br> <h1> <frameset> </body> <form> 12 é &nbsp;"
            .split(' ')
            .collect();
    let mut state = 1_u64;
    let mut next = || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        pieces[(state >> 33) as usize % pieces.len()]
    };

    for _ in 0..1000 {
        let html: String = (0..40).map(|_| next()).collect();
        if let Err(error) = read(&*html) {
            assert_eq!(error.kind(), DocumentErrorKind::Empty, "{html}");
        }
    }
}

/// Returns the runs of letters and of digits, so that `H2O` and `H 2 O` agree.
fn words(text: &str) -> Vec<&str> {
    let letters = text.split(|c: char| !c.is_alphabetic());
    let digits = text.split(|c: char| !c.is_numeric());
    letters
        .chain(digits)
        .filter(|word| !word.is_empty())
        .collect()
}

/// Returns the letters and digits of each cell that has some. Markdown repeats a merged cell.
fn cells(row: &str, separator: char) -> Vec<String> {
    let cells = row
        .split(separator)
        .map(|cell| cell.replace(|c: char| !c.is_alphanumeric(), ""));
    let mut cells: Vec<_> = cells.filter(|cell| !cell.is_empty()).collect();
    cells.dedup();
    cells
}

fn without_link_targets(markdown: &str) -> String {
    let mut pieces = markdown.split("](");
    let first = pieces.next().unwrap().to_owned();
    pieces.fold(first, |text, piece| {
        text + " " + piece.split_once(')').unwrap().1
    })
}

#[test]
#[ignore = "needs STRUCTOUT_SHARED"]
fn shared_pages_have_the_words_and_rows_of_their_markdown() {
    let (mut word_count, mut row_count) = (0, 0);
    let mut differences = Vec::new();

    for file in shared_files("formats", &["html"]) {
        let page = Document::open(&file).unwrap();
        let name = file.file_stem().unwrap().display();
        let markdown = std::fs::read_to_string(file.with_extension("html.md")).unwrap();
        let markdown = without_link_targets(&markdown).replace("<!-- image -->", "");

        let own_words = words(page.text());
        for word in words(&markdown) {
            word_count += 1;
            assert!(own_words.contains(&word), "{name}: {word}");
        }

        let own_rows: Vec<_> = page.text().lines().map(|line| cells(line, '\t')).collect();
        let rows = markdown.lines().filter(|line| line.starts_with('|'));
        for row in rows
            .map(|row| cells(row, '|'))
            .filter(|row| !row.is_empty())
        {
            row_count += 1;
            if !own_rows.contains(&row) {
                differences.push(format!("{name}: {}", row.join("|")));
            }
        }
    }

    println!("{word_count} words, {row_count} rows");
    let expected = [
        // A cell that spans rows is written once, so that an amount in it is not counted twice.
        "example_05: Row12Col1rowspan|Row2Col23colspan",
        // The rows of a table within a cell keep their own lines.
        "html_rich_table_cells: Quack|TypeSoundShortquakLongquaaaaaack",
        "table_05: A1B1C1D1E1F1|2",
    ];
    assert_eq!(differences, expected);
}
