//! Hashes, HMAC and PBKDF2.

use super::add;
use crate::pack::load_tables;
use crate::text::{Text, with_both, with_bytes};
use hmac::SimpleHmac;
use hmac::digest::block_api::BlockSizeUser;
use hmac::digest::{Digest, FixedOutput, KeyInit, Update};
use rquickjs::class::{JsClass, Trace, Tracer, Writable};
use rquickjs::function::Constructor;
use rquickjs::{Class, Ctx, JsLifetime, Object, Result, TypedArray};

type Bytes<'js> = TypedArray<'js, u8>;

pub fn add_functions(native: &Object<'_>) -> Result<()> {
    add!(
        native,
        "copyHash": copy,
        "finishHash": finish,
        "hashNames": || ALGORITHMS.iter().map(|algorithm| algorithm.name).collect::<Vec<_>>(),
        "newHash": start,
        "pbkdf2": derive_key,
        "updateHash": update,
    );
    Ok(())
}

/// A hash or an HMAC that has taken some bytes.
trait State {
    fn update(&mut self, bytes: &[u8]);
    fn finish(&self) -> Vec<u8>;
    fn copy(&self) -> Box<dyn State>;
}

impl<T: FixedOutput + Clone + 'static> State for T {
    fn update(&mut self, bytes: &[u8]) {
        Update::update(self, bytes);
    }

    fn finish(&self) -> Vec<u8> {
        self.clone().finalize_fixed().to_vec()
    }

    fn copy(&self) -> Box<dyn State> {
        Box::new(self.clone())
    }
}

struct Algorithm {
    /// As OpenSSL has it.
    name: &'static str,
    hash: fn() -> Box<dyn State>,
    hmac: fn(key: &[u8]) -> Box<dyn State>,
    pbkdf2: fn(password: &[u8], salt: &[u8], rounds: u32, key: &mut [u8]),
}

const fn algorithm<D: Digest + FixedOutput + BlockSizeUser + Clone + Sync + 'static>(name: &'static str) -> Algorithm {
    const ANY_KEY: &str = "HMAC takes a key of any length";
    Algorithm {
        name,
        hash: || Box::new(D::new()),
        hmac: |key| Box::new(SimpleHmac::<D>::new_from_slice(key).expect(ANY_KEY)),
        pbkdf2: |password, salt, rounds, key| {
            pbkdf2::pbkdf2::<SimpleHmac<D>>(password, salt, rounds, key).expect(ANY_KEY)
        },
    }
}

const ALGORITHMS: &[Algorithm] = &[
    algorithm::<md5::Md5>("md5"),
    algorithm::<ripemd::Ripemd160>("ripemd160"),
    algorithm::<sha1::Sha1>("sha1"),
    algorithm::<sha2::Sha224>("sha224"),
    algorithm::<sha2::Sha256>("sha256"),
    algorithm::<sha2::Sha384>("sha384"),
    algorithm::<sha2::Sha512>("sha512"),
    algorithm::<sha2::Sha512_256>("sha512-256"),
    algorithm::<sha3::Sha3_224>("sha3-224"),
    algorithm::<sha3::Sha3_256>("sha3-256"),
    algorithm::<sha3::Sha3_384>("sha3-384"),
    algorithm::<sha3::Sha3_512>("sha3-512"),
];

fn find(name: &str) -> Option<&'static Algorithm> {
    load_tables();
    ALGORITHMS.iter().find(|algorithm| algorithm.name == name)
}

/// A [`State`] as JavaScript holds it.
struct Handle(Box<dyn State>);

impl<'js> Trace<'js> for Handle {
    fn trace<'a>(&self, _: Tracer<'a, 'js>) {}
}

// SAFETY: it holds no value of JavaScript's, and so has no lifetime to change.
unsafe impl JsLifetime<'_> for Handle {
    type Changed<'to> = Self;
}

impl<'js> JsClass<'js> for Handle {
    const NAME: &'static str = "Hash";
    type Mutable = Writable;

    fn constructor(_: &Ctx<'js>) -> Result<Option<Constructor<'js>>> {
        Ok(None)
    }
}

/// With a key, it starts an HMAC. It returns nothing if there is no such hash.
fn start<'js>(ctx: Ctx<'js>, Text(name): Text, key: Option<Bytes<'js>>) -> Result<Option<Class<'js, Handle>>> {
    let start = |it: &Algorithm| key.map_or_else(it.hash, |key| with_bytes(&key, |key| (it.hmac)(key)));
    find(&name).map(|algorithm| Class::instance(ctx, Handle(start(algorithm)))).transpose()
}

fn update<'js>(handle: Class<'js, Handle>, bytes: Bytes<'js>) {
    with_bytes(&bytes, |bytes| handle.borrow_mut().0.update(bytes));
}

fn copy<'js>(ctx: Ctx<'js>, handle: Class<'js, Handle>) -> Result<Class<'js, Handle>> {
    Class::instance(ctx, Handle(handle.borrow().0.copy()))
}

fn finish<'js>(ctx: Ctx<'js>, handle: Class<'js, Handle>) -> Result<Bytes<'js>> {
    Bytes::new_copy(ctx, handle.borrow().0.finish())
}

fn derive_key<'js>(
    ctx: Ctx<'js>,
    Text(name): Text,
    password: Bytes<'js>,
    salt: Bytes<'js>,
    rounds: u32,
    len: usize,
) -> Result<Option<Bytes<'js>>> {
    let Some(algorithm) = find(&name) else { return Ok(None) };
    let mut key = vec![0; len];
    with_both([&password, &salt], |password, salt| (algorithm.pbkdf2)(password, salt, rounds, &mut key));
    Bytes::new_copy(ctx, key).map(Some)
}
