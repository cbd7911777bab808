use structout_documents::Document;

use super::{RELATIONSHIPS, archive, read, relationships};
use crate::location;

/// Returns a Word file. Each further part is given as its type, its name and its content, which is
/// put in a root element if the name ends in `.xml`.
fn docx(body: &str, parts: &[(&str, &str, &str)]) -> Vec<u8> {
    let namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main";
    let root = |name: &str, content: &str| {
        format!(r#"<{name} xmlns="{namespace}" xmlns:r="{RELATIONSHIPS}">{content}</{name}>"#)
    };
    let targets: Vec<_> = parts.iter().map(|(kind, name, _)| (*kind, *name)).collect();

    let mut files = vec![
        (
            "_rels/.rels",
            relationships(&[("officeDocument", "main.xml")]),
        ),
        ("_rels/main.xml.rels", relationships(&targets)),
        (
            "main.xml",
            root("document", &format!("<body>{body}</body>")),
        ),
    ];
    for (kind, name, content) in parts {
        let is_xml = name.ends_with(".xml");
        files.push((
            name,
            if is_xml {
                root(kind, content)
            } else {
                content.to_string()
            },
        ));
    }
    archive(&files)
}

fn run(properties: &str, text: &str) -> String {
    format!("<r><rPr>{properties}</rPr><t>{text}</t></r>")
}

fn styled(properties: &str, text: &str) -> String {
    format!("<p><pPr>{properties}</pPr>{}</p>", run("", text))
}

fn paragraph(text: &str) -> String {
    styled("", text)
}

fn cell(properties: &str, text: &str) -> String {
    format!("<tc><tcPr>{properties}</tcPr>{}</tc>", paragraph(text))
}

/// Returns the text of a file with one paragraph.
fn line(content: &[&str]) -> String {
    let document = read(docx(&format!("<p>{}</p>", content.concat()), &[]));
    document.text().trim_end().to_owned()
}

fn number(document: &Document, value: &str) -> usize {
    location(document, value).paragraph.unwrap()
}

#[test]
fn headings_and_hidden_text_come_through_styles_even_in_a_cycle() {
    let styles = r#"
        <style styleId="h"><name val="heading 2"/><basedOn val="own"/></style>
        <style styleId="own"><basedOn val="h"/></style>
        <style styleId="secret"><rPr><vanish/></rPr></style>"#;
    let body = [
        styled(r#"<pStyle val="own"/>"#, "Terms"),
        styled(r#"<pStyle val="secret"/>"#, "a"),
        format!(
            "<p>{}{}</p>",
            run("<vanish/>", "b"),
            run(r#"<rStyle val="secret"/>"#, "c")
        ),
        format!(
            "<p>{}</p>",
            run(r#"<rStyle val="secret"/><vanish val="0"/>"#, "Shown")
        ),
    ];

    let document = read(docx(&body.concat(), &[("styles", "styles.xml", styles)]));
    assert_eq!(document.text(), "## Terms\n\nShown\n");
    assert_eq!(number(&document, "Terms"), 1);
    assert_eq!(number(&document, "Shown"), 2);
}

#[test]
fn list_items_have_their_numbers() {
    let numbering = r#"
        <abstractNum abstractNumId="0">
          <lvl ilvl="0"><start val="1"/><numFmt val="decimal"/><lvlText val="%1."/></lvl>
          <lvl ilvl="1"><start val="1"/><numFmt val="decimal"/><lvlText val="%1.%2"/></lvl>
          <lvl ilvl="2"><start val="4"/><numFmt val="lowerRoman"/><lvlText val="(%3)"/></lvl>
          <lvl ilvl="3"><numFmt val="bullet"/><lvlText val="o"/></lvl>
        </abstractNum>
        <num numId="1"><abstractNumId val="0"/></num>
        <num numId="2">
          <abstractNumId val="0"/><lvlOverride ilvl="0"><startOverride val="7"/></lvlOverride>
        </num>"#;
    let items = [
        (1, 0),
        (1, 1),
        (1, 1),
        (1, 0),
        (1, 1),
        (1, 2),
        (1, 3),
        (2, 0),
        (2, 0),
    ];
    let body = items.map(|(list, level)| {
        styled(
            &format!(r#"<numPr><ilvl val="{level}"/><numId val="{list}"/></numPr>"#),
            "x",
        )
    });

    let document = read(docx(&body.concat(), &[("numbering", "n.xml", numbering)]));
    assert_eq!(
        document.text(),
        "1. x\n  1.1 x\n  1.2 x\n2. x\n  2.1 x\n    (iv) x\n      - x\n7. x\n8. x\n"
    );
    assert_eq!(number(&document, "2.1"), 5);
}

#[test]
fn merged_cells_keep_their_columns() {
    let nested = format!(
        "<tc>{}<tbl><tr>{}{}</tr></tbl></tc>",
        paragraph("g"),
        cell("", "h"),
        cell("", "i")
    );
    let rows = [
        cell(r#"<gridSpan val="2"/>"#, "a") + &cell("", "b"),
        cell(r#"<vMerge val="restart"/>"#, "c") + &cell("", "d") + &cell("", "e"),
        cell("<vMerge/>", "covered") + &cell("", "f") + &nested,
        r#"<trPr><gridBefore val="2"/></trPr>"#.to_owned() + &cell("", "j"),
        "<trPr><del/></trPr>".to_owned() + &cell("", "deleted"),
        cell(r#"<gridSpan val="2000000000"/>"#, "k") + &cell("", "l"),
    ];

    let document = read(docx(
        &format!("<tbl><tr>{}</tr></tbl>", rows.join("</tr><tr>")),
        &[],
    ));
    assert_eq!(
        document.text(),
        "a\t\tb\nc\td\te\n\tf\tg h i\n\t\tj\nk\t\t\tl\n"
    );
    assert_eq!(number(&document, "h"), 7);
    assert_eq!(number(&document, "j"), 8);
}

#[test]
fn tracked_changes_are_accepted() {
    let changes = ["del", "ins", "moveFrom", "moveTo"]
        .map(|name| format!("<{name}>{}</{name}>", run("", name)));
    assert_eq!(line(&[&changes.concat()]), "insmoveTo");

    let joined = styled("<rPr><del/></rPr>", "one ") + &paragraph("line");
    assert_eq!(read(docx(&joined, &[])).text(), "one line\n");
}

#[test]
fn fields_and_controls_show_their_results() {
    let [begin, separate, end] = ["begin", "separate", "end"]
        .map(|kind| format!(r#"<r><fldChar fldCharType="{kind}"/></r>"#));
    let code = "<r><instrText>IF</instrText></r>";
    let inner = [&*begin, code, &separate, &run("", "inner"), &end].concat();
    assert_eq!(
        line(&[&begin, code, &inner, &separate, &run("", "result"), &end]),
        "result"
    );

    let check_box = r#"<r><fldChar fldCharType="begin"><ffData><checkBox><checked/></checkBox></ffData></fldChar></r>"#;
    let control = format!(
        "<sdt><sdtPr/><sdtContent>{}</sdtContent></sdt>",
        run("", " yes")
    );
    assert_eq!(line(&[check_box, code, &end, &control]), "☒ yes");
}

#[test]
fn a_superscript_joins_no_number() {
    let raised = |text| run(r#"<vertAlign val="superscript"/>"#, text);
    assert_eq!(
        line(&[&run("", "100"), &raised("2"), &raised("3"), &run("", "4")]),
        "100^23 4"
    );
    assert_eq!(line(&[&run("", "1"), &raised("st")]), "1st");
}

#[test]
fn symbols_and_equations_are_text() {
    let symbols = r#"<r><sym font="Symbol" char="F0B1"/><t>5</t><noBreakHyphen/>
        <sym font="Symbol" char="F06D"/><sym font="Wingdings" char="F0FE"/></r>"#;
    assert_eq!(line(&[symbols]), "±5-μ☑");

    let fraction = "<oMath><f><num><r><t>1</t></r></num><den><r><t>2</t></r></den></f></oMath>";
    assert_eq!(line(&[fraction]), "(1)/(2)");
}

#[test]
fn a_text_box_is_read_once() {
    let text_box = format!("<txbxContent>{}</txbxContent>", paragraph("box"));
    let both = format!("<Choice>{text_box}</Choice><Fallback>{text_box}</Fallback>");
    let anchor = format!("<r><AlternateContent>{both}</AlternateContent></r>");
    assert_eq!(
        line(&[&run("", "be"), &anchor, &run("", "fore")]),
        "before\n\nbox"
    );
}

#[test]
fn headers_notes_and_footers_surround_the_body() {
    let body = r#"<p><r><t>100</t><footnoteReference id="5"/><endnoteReference id="5"/></r></p>
        <sectPr><headerReference r:id="a.xml"/><headerReference type="first" r:id="off.xml"/></sectPr>
        <sectPr><headerReference r:id="b.xml"/><footerReference r:id="c.xml"/></sectPr>"#;
    let note = |id, text| format!(r#"<note id="{id}">{}</note>"#, paragraph(text));
    let parts: [(_, _, &str); 6] = [
        ("header", "a.xml", &paragraph("Top")),
        ("header", "b.xml", &paragraph("Top")),
        ("header", "off.xml", &paragraph("Turned off")),
        ("footer", "c.xml", &paragraph("Bottom")),
        ("footnotes", "f.xml", &(note(4, "Unused") + &note(5, "Net"))),
        ("endnotes", "e.xml", &note(5, "Source")),
    ];

    let document = read(docx(body, &parts));
    assert_eq!(
        document.text(),
        "Top\n\n100[^1][^i]\n\n[^1]: Net\n\n[^i]: Source\n\nBottom\n"
    );
    assert_eq!(number(&document, "Bottom"), 5);
}

#[test]
fn embedded_files_are_read_or_reported() {
    let body =
        r#"<altChunk r:id="a.txt"/><p><r><OLEObject r:id="b.bin"/><chart/><t>After</t></r></p>"#;
    let document = read(docx(
        body,
        &[("aFChunk", "a.txt", "Chunk"), ("oleObject", "b.bin", "\0")],
    ));

    assert_eq!(document.text().trim_end(), "Chunk\n\nAfter");
    assert!(document.unread()[0].starts_with("b.bin: "));
    assert!(document.unread()[1].contains("chart"));
}

#[test]
fn a_picture_that_cannot_be_read_is_reported() {
    let document = read(super::word_file_with_picture(b"a metafile"));

    assert!(
        document.unread()[0].starts_with("scan.png: "),
        "{:?}",
        document.unread()
    );
}

#[test]
fn struck_out_text_is_marked() {
    let runs = [
        run("<strike/>", "90"),
        run("<dstrike/>", "0.00"),
        run("", " 750.00"),
    ];

    assert_eq!(
        read(docx(&format!("<p>{}</p>", runs.concat()), &[])).text(),
        "~~900.00~~ 750.00\n"
    );
}
