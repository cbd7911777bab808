//! Writes small PDF files, whose pages are 600 by 800 points and have Helvetica as the font `F`.

/// A PDF that is being put together.
#[derive(Default)]
pub struct Pdf {
    /// The objects from number 3 on. The catalog is 1, and the tree of pages 2.
    objects: Vec<Vec<u8>>,
    pages: Vec<String>,
    /// Further members of the catalog, and of each later page, its fonts and its resources.
    pub catalog: String,
    pub page_members: String,
    pub fonts: String,
    pub resources: String,
}

/// Returns the operators that show a text in 10 points, with its baseline `top` points from the top.
pub fn text(left: f32, top: f32, text: &str) -> String {
    format!("BT /F 10 Tf {left} {} Td ({text}) Tj ET\n", 800.0 - top)
}

/// Returns the operators that show rows 12 points apart. A `|` goes on to the next of the `columns`.
pub fn rows(top: f32, columns: &[f32], rows: &[&str]) -> String {
    let mut content = String::new();
    for (index, row) in rows.iter().enumerate() {
        for (left, cell) in columns.iter().zip(row.split('|')) {
            content += &text(*left, top + 12.0 * index as f32, cell);
        }
    }
    content
}

/// Returns a file with a page for each of the `contents`.
pub fn pages(contents: &[&str]) -> Vec<u8> {
    let mut pdf = Pdf::default();
    for content in contents {
        pdf.page(content);
    }
    pdf.bytes()
}

impl Pdf {
    /// Adds an object, and returns the reference to it.
    pub fn object(&mut self, body: impl Into<Vec<u8>>) -> String {
        self.objects.push(body.into());
        format!("{} 0 R", self.objects.len() + 2)
    }

    pub fn stream(&mut self, members: &str, data: &[u8]) -> String {
        let head = format!("<< {members} /Length {} >>\nstream\n", data.len());
        self.object([head.as_bytes(), data, b"\nendstream"].concat())
    }

    pub fn page(&mut self, content: &str) -> &mut Self {
        let content = self.stream("", content.as_bytes());
        self.page_of(&content)
    }

    /// Adds a page whose `/Contents` are given.
    pub fn page_of(&mut self, contents: &str) -> &mut Self {
        let font =
            "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>";
        let page = self.object(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents {contents} {} \
             /Resources << /Font << /F {font} {} >> {} >> >>",
            self.page_members, self.fonts, self.resources,
        ));
        self.pages.push(page);
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let catalog = format!("<< /Type /Catalog /Pages 2 0 R {} >>", self.catalog);
        let tree = format!(
            "<< /Type /Pages /Count {} /Kids [{}] >>",
            self.pages.len(),
            self.pages.join(" ")
        );
        let first = [catalog.into_bytes(), tree.into_bytes()];

        let mut file = b"%PDF-1.7\n".to_vec();
        let mut table = String::from("0000000000 65535 f \n");
        for (index, body) in first.iter().chain(&self.objects).enumerate() {
            table += &format!("{:010} 00000 n \n", file.len());
            file.extend(
                [
                    format!("{} 0 obj\n", index + 1).as_bytes(),
                    body,
                    b"\nendobj\n",
                ]
                .concat(),
            );
        }
        let size = self.objects.len() + 3;
        let end = format!(
            "xref\n0 {size}\n{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n",
            file.len()
        );
        file.extend(end.bytes());
        file
    }
}
