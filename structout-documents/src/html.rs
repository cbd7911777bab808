//! Placeholder.

pub(crate) fn read(_: &mut crate::reader::Reading, _: &[u8]) -> crate::error::Result<()> {
    Err(crate::error::DocumentError::unsupported("a file"))
}
