//! The attribute macros of `wexec-guest`. Use them through that crate.

mod entry;
mod host_fn;
mod signature;

use proc_macro::TokenStream;

/// Lets the host call this function.
///
/// It takes no argument or one, which is a `Deserialize` type, a reference to one (`&str` too), or `Bytes`. It returns
/// `T` or `Result<T, E>`, where `T` is a `Serialize` type or `Bytes` and `E` is any error or `Display` type. An `Err`
/// becomes the status `error`, with its causes in the message. `wexec inspect` shows the doc comment.
#[proc_macro_attribute]
pub fn export(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item, Original::Keep, entry::export)
}

/// Runs this function once, when the plugin is loaded. Every job starts from the state that it leaves.
///
/// It takes no argument and returns `()` or `Result<(), E>`. A plugin has at most one.
#[proc_macro_attribute]
pub fn init(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item, Original::Keep, entry::init)
}

/// Declares functions that the embedder provides, in an `extern "Rust"` block.
///
/// Each returns `Result<T, wexec_guest::HostError>`. Several arguments reach the host as a tuple, and none as `()`.
#[proc_macro_attribute]
pub fn host_fn(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item, Original::Replace, host_fn::expand)
}

/// What becomes of the item that an attribute is on.
enum Original {
    /// It stays, even after an error, so that its callers add no errors of their own.
    Keep,
    Replace,
}

fn expand<T: syn::parse::Parse>(
    arguments: TokenStream,
    item: TokenStream,
    original: Original,
    generate: fn(&T) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let generated = if arguments.is_empty() {
        syn::parse(item.clone()).and_then(|item| generate(&item))
    } else {
        Err(syn::Error::new_spanned(proc_macro2::TokenStream::from(arguments), "this attribute takes no arguments"))
    };
    let mut tokens = match original {
        Original::Keep => item,
        Original::Replace => TokenStream::new(),
    };
    tokens.extend(TokenStream::from(generated.unwrap_or_else(syn::Error::into_compile_error)));
    tokens
}
