//! Decodes postcard that a guest made. postcard has no limit on nesting, so a recursive type would let a guest
//! overflow the host's stack with a few kilobytes.

use postcard::de_flavors::{Flavor, Slice};
use serde::de::DeserializeOwned;

/// How much stack decoding may use.
const MAX_STACK: usize = 256 << 10;

/// Each level of nesting has to take a byte to choose to go deeper, so that is where the depth is checked.
struct Shallow<'de> {
    bytes: Slice<'de>,
    base: usize,
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::hint::black_box(&raw const marker).addr()
}

impl<'de> Flavor<'de> for Shallow<'de> {
    type Remainder = &'de [u8];
    type Source = &'de [u8];

    fn pop(&mut self) -> postcard::Result<u8> {
        if self.base.abs_diff(stack_position()) > MAX_STACK {
            return Err(postcard::Error::NotYetImplemented);
        }
        self.bytes.pop()
    }

    fn size_hint(&self) -> Option<usize> {
        self.bytes.size_hint()
    }

    fn try_take_n(&mut self, count: usize) -> postcard::Result<&'de [u8]> {
        self.bytes.try_take_n(count)
    }

    fn finalize(self) -> postcard::Result<&'de [u8]> {
        self.bytes.finalize()
    }
}

pub(super) fn from_postcard<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let mut decoder = postcard::Deserializer::from_flavor(Shallow { bytes: Slice::new(bytes), base: stack_position() });
    let problem = match T::deserialize(&mut decoder).and_then(|value| Ok((value, decoder.finalize()?.len()))) {
        Ok((value, 0)) => return Ok(value),
        Ok((_, rest)) => format!("{rest} bytes are left over"),
        // Nothing else gives this error when decoding.
        Err(postcard::Error::NotYetImplemented) => return Err("it is nested too deeply".to_owned()),
        Err(postcard::Error::DeserializeUnexpectedEnd) => "the bytes end too early".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(format!("{problem}; postcard has no field names, so host and plugin must use exactly the same type"))
}

#[cfg(test)]
mod tests {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Chain(Option<Box<Chain>>);

    #[test]
    fn endless_nesting_is_refused() {
        assert_eq!(super::from_postcard(&[1, 0]), Ok(Chain(Some(Box::new(Chain(None))))));
        assert_eq!(super::from_postcard::<Chain>(&vec![1; 1 << 20]), Err("it is nested too deeply".to_owned()));
    }
}
