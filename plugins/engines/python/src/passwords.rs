//! Derives keys from passwords, for `_wexec_hashlib.py`.

use crate::codecs::{Result, ensure_room, invalid, zeroes};
use pbkdf2::pbkdf2_hmac;

pub fn pbkdf2(hash: &[u8], password: &[u8], salt: &[u8], rounds: u32, len: usize) -> Result<Vec<u8>> {
    let derive = match hash {
        b"sha1" => pbkdf2_hmac::<sha1::Sha1>,
        b"sha256" => pbkdf2_hmac::<sha2::Sha256>,
        b"sha384" => pbkdf2_hmac::<sha2::Sha384>,
        b"sha512" => pbkdf2_hmac::<sha2::Sha512>,
        _ => return Err(invalid("unsupported hash type")),
    };
    let mut key = zeroes(len)?;
    derive(password, salt, rounds, &mut key);
    Ok(key)
}

pub fn scrypt(password: &[u8], salt: &[u8], [log_n, r, p]: [u32; 3], len: usize) -> Result<Vec<u8>> {
    let parameters = scrypt::Params::new(log_n.try_into().map_err(invalid)?, r, p).map_err(invalid)?;
    let mut key = zeroes(len)?;
    ensure_room(128 * u64::from(r) * ((1 << log_n) + u64::from(p) + 1))?;
    scrypt::scrypt(password, salt, &parameters, &mut key).map_err(invalid)?;
    Ok(key)
}
