//! The types of element that teams exchange, and reducing arrays of them.

use bytes::Bytes;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Product,
    Min,
    Max,
    Mean,
}

impl Reduction {
    pub(super) fn from_code(code: u32) -> Option<Self> {
        [Self::Sum, Self::Product, Self::Min, Self::Max, Self::Mean].get(code as usize).copied()
    }
}

/// Folds `arrays` element by element, from the first to the last, so that floats round the same way on every run.
fn fold<const N: usize>(mut arrays: Vec<Bytes>, combine: impl Fn([u8; N], [u8; N]) -> [u8; N]) -> Vec<u8> {
    let mut totals = Vec::from(arrays.remove(0));
    for array in arrays {
        totals
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(array.as_chunks().0)
            .for_each(|(total, &next)| *total = combine(*total, next));
    }
    totals
}

macro_rules! fold_as {
    ($type:ty, $arrays:expr, $combine:expr) => {
        fold($arrays, |total, next| $combine(<$type>::from_le_bytes(total), <$type>::from_le_bytes(next)).to_le_bytes())
    };
}

macro_rules! integer {
    ($type:ty, $reduction:expr, $arrays:expr) => {
        match $reduction {
            Reduction::Sum => fold_as!($type, $arrays, <$type>::wrapping_add),
            Reduction::Product => fold_as!($type, $arrays, <$type>::wrapping_mul),
            Reduction::Min => fold_as!($type, $arrays, <$type>::min),
            Reduction::Max => fold_as!($type, $arrays, <$type>::max),
            // The sum may not fit the type, though the mean does.
            Reduction::Mean => {
                let sum = |at: usize| {
                    $arrays
                        .iter()
                        .map(|array| i128::from(<$type>::from_le_bytes(array.as_chunks().0[at])))
                        .sum::<i128>()
                };
                let indices = 0..$arrays[0].len() / size_of::<$type>();
                indices.flat_map(|at| ((sum(at) / $arrays.len() as i128) as $type).to_le_bytes()).collect()
            }
        }
    };
}

macro_rules! float {
    ($type:ty, $reduction:expr, $arrays:expr) => {
        match $reduction {
            Reduction::Sum => fold_as!($type, $arrays, <$type as std::ops::Add>::add),
            Reduction::Product => fold_as!($type, $arrays, <$type as std::ops::Mul>::mul),
            Reduction::Min => fold_as!($type, $arrays, <$type>::min),
            Reduction::Max => fold_as!($type, $arrays, <$type>::max),
            Reduction::Mean => {
                let count = $arrays.len() as $type;
                let mut sums = fold_as!($type, $arrays, <$type as std::ops::Add>::add);
                sums.as_chunks_mut()
                    .0
                    .iter_mut()
                    .for_each(|sum| *sum = (<$type>::from_le_bytes(*sum) / count).to_le_bytes());
                sums
            }
        }
    };
}

macro_rules! elements {
    ($($variant:ident: $kind:ident $type:ty,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Element {
            $($variant,)*
        }

        impl Element {
            pub(super) fn from_code(code: u32) -> Option<Self> {
                [$(Self::$variant),*].get(code as usize).copied()
            }

            pub(super) fn size(self) -> usize {
                [$(size_of::<$type>()),*][self as usize]
            }
        }

        impl fmt::Display for Element {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str([$(stringify!($type)),*][*self as usize])
            }
        }

        /// There must be at least one array, and all must have the same length.
        pub(super) fn reduce(element: Element, reduction: Reduction, arrays: Vec<Bytes>) -> Bytes {
            let reduced: Vec<u8> = match element {
                $(Element::$variant => $kind!($type, reduction, arrays),)*
            };
            reduced.into()
        }
    };
}

elements! {
    U8: integer u8,
    I8: integer i8,
    U16: integer u16,
    I16: integer i16,
    U32: integer u32,
    I32: integer i32,
    U64: integer u64,
    I64: integer i64,
    F32: float f32,
    F64: float f64,
}
