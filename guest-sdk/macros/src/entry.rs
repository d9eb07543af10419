//! `#[export]` and `#[init]`: the entry points that the host calls.

use crate::signature;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, ItemFn, Type};

pub(crate) fn export(function: &ItemFn) -> syn::Result<TokenStream> {
    let (input_type, argument) = match signature::arguments(&function.sig)?[..] {
        [] => (quote!(::wexec_guest::__private::NoInput), quote!()),
        [argument] => match &*argument.ty {
            Type::Reference(syn::TypeReference { elem, mutability: None, .. }) => {
                (quote_spanned!(elem.span()=> <#elem as ::std::borrow::ToOwned>::Owned), quote!(&__wexec_input))
            }
            owned => (quote!(#owned), quote!(__wexec_input)),
        },
        [_, extra, ..] => {
            return Err(Error::new_spanned(extra, "an exported function takes at most one argument: use a struct"));
        }
    };

    let name = function.sig.ident.unraw().to_string();
    let symbol = format!("wexec_fn_{name}");
    let call = call(function, &argument);
    let serve = quote_spanned!(function.sig.output.span()=> ::wexec_guest::__private::serve::<#input_type, _>);
    let description = format!(
        r#"{{"name":{},"signature":{},"doc":{},"input":""#,
        json_string(&name),
        json_string(&signature::text(&function.sig)),
        json_string(&signature::doc(&function.attrs)),
    );
    Ok(quote! {
        const _: extern "C" fn(u32, u32) = {
            #[cfg(target_family = "wasm")]
            const _: () = {
                const PARTS: [&str; 3] = [#description, <#input_type as ::wexec_guest::Input>::KIND, "\"}\n"];
                #[unsafe(link_section = "wexec")]
                static LINE: [u8; PARTS[0].len() + PARTS[1].len() + PARTS[2].len()] =
                    ::wexec_guest::__private::describe(PARTS);
            };

            #[cfg_attr(target_family = "wasm", unsafe(export_name = #symbol))]
            extern "C" fn __wexec_entry(__wexec_len: u32, __wexec_codec: u32) {
                #serve(__wexec_len, __wexec_codec, |__wexec_input| #call)
            }
            __wexec_entry
        };
    })
}

pub(crate) fn init(function: &ItemFn) -> syn::Result<TokenStream> {
    if let [argument, ..] = signature::arguments(&function.sig)?[..] {
        return Err(Error::new_spanned(argument, "an `#[init]` function takes no argument: use `wexec_guest::config`"));
    }
    let call = call(function, &quote!());
    Ok(quote! {
        const _: extern "C" fn() = {
            #[cfg_attr(target_family = "wasm", unsafe(export_name = "wexec_init"))]
            extern "C" fn __wexec_entry() {
                ::wexec_guest::__private::serve_init(|| #call)
            }
            __wexec_entry
        };
    })
}

/// An expression that calls `function` and gives a `Result<T, String>`. Its errors point at the return type.
fn call(function: &ItemFn, argument: &TokenStream) -> TokenStream {
    let name = &function.sig.ident;
    let call = quote!(#name(#argument));
    let span = proc_macro2::Span::call_site().located_at(function.sig.output.span());
    quote_spanned!(span=> {
        #[allow(unused_imports, reason = "only one trait of each pair applies")]
        use ::wexec_guest::__private::{IsError as _, IsMessage as _, IsResult as _, IsValue as _};
        let returned = #call;
        (&returned).wexec_shape().lift(returned).map_err(|error| (&error).wexec_error_shape().text(error))
    })
}

fn json_string(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '\0'..' ' => format!("\\u{:04x}", c as u32),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
