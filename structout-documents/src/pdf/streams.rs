//! Measures a PDF's streams before its parser unpacks them, since that has no limit of its own.

use std::io::{self, Read};

use flate2::read::DeflateDecoder;
use hayro::hayro_syntax::content::ops::TypedInstruction;
use hayro::hayro_syntax::object::{Array, FromBytes, Name, Object, Stream};
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{Filter, Pdf};
use memchr::memmem;

use crate::error::{DocumentError, Result};
use crate::limits::{Budget, MAX_UNPACKED_BYTES, too_much_unpacked};

/// Deflate and LZW make at most this many bytes of one.
const MAX_RATIO: usize = 1_400;
/// How often a stream of objects is taken to be compressed at most.
const MAX_LAYERS: usize = 4;
/// The most bytes in a compressed stream of objects that is encrypted.
const MAX_ENCRYPTED_OBJECTS: usize = 512 << 10;

/// Checks the streams of objects and of cross-references, which opening the file unpacks.
pub(super) fn check_before_opening(bytes: &[u8], budget: &mut Budget) -> Result<()> {
    let marks = memmem::find_iter(bytes, "/ObjStm").chain(memmem::find_iter(bytes, "/XRef"));
    for mark in marks {
        let Some(keyword) = memmem::find(&bytes[mark..], b"stream") else {
            continue;
        };
        let mut data = bytes[mark + keyword + "stream".len()..].trim_ascii_start();
        let mut unpacked;
        let start = memmem::rfind(&bytes[..mark + keyword], b"obj").unwrap_or(0);
        if start < mark && zlib_body(data).is_none() {
            check_unmeasured(&bytes[start..mark + keyword], data)?;
        }
        for _ in 0..MAX_LAYERS {
            let Some(body) = zlib_body(data) else {
                break;
            };
            budget.unpack(measure(body, budget.unpacked_bytes_left()).0)?;
            unpacked = inflate(body);
            data = &unpacked;
        }
        budget.check_time()?;
    }
    Ok(())
}

/// Fails if a stream that cannot be measured before the file is opened, as an encrypted one, could
/// unpack to far more than the limit. `rest` is the file from the stream's data on.
fn check_unmeasured(dictionary: &[u8], rest: &[u8]) -> Result<()> {
    let count = |name: &&str| memmem::find_iter(dictionary, name).count() as u32;
    let layers = ["/Fl", "/LZW", "/RunLength", "/RL"].iter().map(count).sum();
    let length = memmem::find(rest, b"endstream").unwrap_or(rest.len());
    if length.saturating_mul(MAX_RATIO.saturating_pow(layers)) > MAX_ENCRYPTED_OBJECTS * MAX_RATIO {
        let limit = format!(
            "{} KiB in an encrypted stream of objects",
            MAX_ENCRYPTED_OBJECTS >> 10
        );
        return Err(DocumentError::too_large(limit));
    }
    Ok(())
}

/// Counts the streams against the budget. Images are unpacked one at a time, so they do not add up.
pub(super) fn check_all(pdf: &Pdf, budget: &mut Budget) -> Result<()> {
    // Streams that are too short to matter even at the highest ratio are not unpacked to be measured.
    let mut allowance = MAX_UNPACKED_BYTES / MAX_RATIO;
    for stream in pdf.objects().into_iter().filter_map(Object::into_stream) {
        budget.check_time()?;
        let length = stream.raw_data().len();
        let is_simple = stream.filters().len() < 2;
        if stream.dict().get::<Name<'_>>("Subtype").as_deref() == Some(b"Image") {
            check_image(&stream)?;
        } else if is_simple && length <= allowance {
            allowance -= length;
        } else {
            budget.unpack(unpacked_size(&stream, budget.unpacked_bytes_left())?.0)?;
        }
    }
    Ok(())
}

pub(super) fn check_image(stream: &Stream<'_>) -> Result<()> {
    if stream.filters().len() > 1 || stream.raw_data().len() > MAX_UNPACKED_BYTES / MAX_RATIO {
        unpacked_size(stream, MAX_UNPACKED_BYTES)?;
    }
    Ok(())
}

/// Fails if a part of the page's content is missing or broken, which the parser would pass over. The
/// parser keeps a copy of a stream for each use, so each counts against the budget.
pub(super) fn check_content(page: &Page<'_>, budget: &mut Budget) -> Result<()> {
    let dict = page.raw();
    let streams = match dict.get::<Array<'_>>("Contents") {
        Some(array) => {
            let found: Vec<_> = array.filter_iter::<Stream<'_>>().collect();
            (found.len() == array.raw_iter().count()).then_some(found)
        }
        None if dict.get_ref("Contents").is_some() => {
            dict.get::<Stream<'_>>("Contents").map(|one| vec![one])
        }
        None => Some(Vec::new()),
    };

    for stream in streams.ok_or_else(|| DocumentError::damaged("the page's content is missing"))? {
        match unpacked_size(&stream, budget.unpacked_bytes_left())? {
            (size, true) => budget.unpack(size)?,
            _ => {
                return Err(DocumentError::damaged(
                    "the page's content cannot be unpacked",
                ));
            }
        }
    }

    let objects = &page.resources().x_objects;
    let is_missing = |name: &Name<'_>| objects.get::<Stream<'_>>(name).is_none();
    if objects
        .keys()
        .any(|name| is_missing(&name) && is_drawn(page, &name))
    {
        return Err(DocumentError::damaged(
            "an image or a form on the page is missing",
        ));
    }
    Ok(())
}

fn is_drawn(page: &Page<'_>, name: &Name<'_>) -> bool {
    let mut operations = page.typed_operations();
    while let Some(operation) = operations.next() {
        if matches!(operation, TypedInstruction::XObject(object) if object.0 == name) {
            return true;
        }
    }
    false
}

/// Returns a stream's size after its filters, and whether they met no error. It fails past `limit`.
fn unpacked_size(stream: &Stream<'_>, limit: usize) -> Result<(usize, bool)> {
    let mut data = stream.raw_data();
    let filters = stream.filters();
    for (index, filter) in filters.iter().enumerate() {
        let (name, ratio) = match filter {
            Filter::FlateDecode => {
                let body = zlib_body(&data).unwrap_or(&data);
                let (size, is_whole) = measure(body, limit);
                if size > limit {
                    return Err(too_much_unpacked());
                } else if index + 1 == filters.len() {
                    return Ok((size, is_whole));
                }
                data = inflate(body).into();
                continue;
            }
            Filter::AsciiHexDecode => ("ASCIIHexDecode", 1),
            Filter::Ascii85Decode => ("ASCII85Decode", 4),
            Filter::RunLengthDecode => ("RunLengthDecode", 64),
            // Real data never comes near the ratio that LZW allows, so a part of the limit is left to it.
            Filter::LzwDecode => ("LZWDecode", MAX_RATIO / 4),
            _ => continue,
        };
        if data.len().saturating_mul(ratio) > limit {
            return Err(too_much_unpacked());
        }

        // The parser applies one filter only as the whole of a stream.
        let head = format!("<< /Filter /{name} /Length {} >>\nstream\n", data.len());
        let single = [head.as_bytes(), &data, b"\nendstream"].concat();
        match Stream::from_bytes(&single).and_then(|single| single.decoded().ok()) {
            Some(decoded) => data = decoded.into_owned().into(),
            None => return Ok((0, false)),
        }
    }
    Ok((data.len(), true))
}

/// Returns zlib data without its header. Its checksum is not checked, since many files have a wrong one.
fn zlib_body(data: &[u8]) -> Option<&[u8]> {
    let (header @ [method, _], body) = data.split_first_chunk()?;
    (method & 0x0f == 8 && u16::from_be_bytes(*header).is_multiple_of(31)).then_some(body)
}

/// Returns how many bytes deflated data has, or one more than `limit`, and whether it has no error.
fn measure(deflated: &[u8], limit: usize) -> (usize, bool) {
    let mut decoder = DeflateDecoder::new(deflated).take(limit as u64 + 1);
    let error = io::copy(&mut decoder, &mut io::sink()).err();
    // Some programs flush the last block, and do not end it.
    let is_flushed = deflated.trim_ascii_end().ends_with(b"\0\0\xff\xff");
    let is_whole =
        error.is_none_or(|error| error.kind() == io::ErrorKind::UnexpectedEof && is_flushed);
    (decoder.into_inner().total_out() as usize, is_whole)
}

/// Unpacks data that has been measured, as far as it has no error.
fn inflate(deflated: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = DeflateDecoder::new(deflated).read_to_end(&mut bytes);
    bytes
}
