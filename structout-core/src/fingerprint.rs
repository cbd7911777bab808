/// 64-bit FNV-1a. It detects change and guards no secret.
pub fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    // No text holds the byte that ends each part.
    let bytes = parts
        .into_iter()
        .flat_map(|part| part.bytes().chain([0xff]));
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    format!("{hash:016x}")
}
