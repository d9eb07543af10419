//! `#[host_fn]`: typed wrappers over the imports that the embedder provides.

use crate::signature;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, ForeignItem, ForeignItemFn, ItemForeignMod, Pat, ReturnType};

pub(crate) fn expand(block: &ItemForeignMod) -> syn::Result<TokenStream> {
    let wrappers = block.items.iter().map(|item| match item {
        ForeignItem::Fn(function) => wrapper(function),
        other => Err(Error::new_spanned(other, "a `#[host_fn]` block holds only function declarations")),
    });
    wrappers.collect()
}

fn wrapper(ForeignItemFn { attrs, vis, sig, .. }: &ForeignItemFn) -> syn::Result<TokenStream> {
    if matches!(sig.output, ReturnType::Default) {
        return Err(Error::new_spanned(sig, "a host function can fail: return `Result<(), wexec_guest::HostError>`"));
    }
    let names = signature::arguments(sig)?.into_iter().map(|argument| match &*argument.pat {
        Pat::Ident(pattern) => Ok(&pattern.ident),
        other => Err(Error::new_spanned(other, "give this argument a name")),
    });
    let argument = match &names.collect::<syn::Result<Vec<_>>>()?[..] {
        [only] => quote!(#only),
        several => quote!((#(#several),*)),
    };

    let name = sig.ident.unraw().to_string();
    let call = quote_spanned!(sig.output.span()=> ::wexec_guest::__private::call_host(__wexec_import, #argument));
    Ok(quote! {
        #(#attrs)*
        #vis #sig {
            #[cfg(target_family = "wasm")]
            #[link(wasm_import_module = "wexec_host")]
            unsafe extern "C" {
                #[link_name = #name]
                fn __wexec_function(argument: *const u8, len: usize) -> i64;
            }
            let __wexec_import = ::wexec_guest::__private::HostImport {
                name: #name,
                #[cfg(target_family = "wasm")]
                function: __wexec_function,
            };
            #call
        }
    })
}
