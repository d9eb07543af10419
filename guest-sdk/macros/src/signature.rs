//! Checks and describes the signature of a function that crosses between host and guest.

use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, ExprLit, FnArg, Lit, Meta, PatType, Signature, Type};

/// Returns the arguments of `signature`, or an error that points at what cannot cross.
pub(crate) fn arguments(signature: &Signature) -> syn::Result<Vec<&PatType>> {
    if let Some(token) = signature.asyncness {
        return Err(Error::new(token.span, "this function cannot be `async`: a guest has no executor"));
    }
    if let Some(token) = signature.unsafety {
        return Err(Error::new(token.span, "this function cannot be `unsafe`: the other side cannot keep a contract"));
    }
    if signature.generics.type_params().next().is_some() || signature.generics.const_params().next().is_some() {
        return Err(Error::new_spanned(&signature.generics, "this function cannot be generic: name the types"));
    }
    let typed = signature.inputs.iter().map(|argument| match argument {
        FnArg::Receiver(_) => Err(Error::new(argument.span(), "this must be a free function, without `self`")),
        FnArg::Typed(argument) if matches!(*argument.ty, Type::ImplTrait(_)) => {
            Err(Error::new_spanned(&argument.ty, "this function cannot be generic: name the type"))
        }
        FnArg::Typed(argument) => Ok(argument),
    });
    typed.collect()
}

/// Spells `signature` as rustfmt would on one line.
pub(crate) fn text(signature: &Signature) -> String {
    const TIGHT: [(&str, &str); 12] = [
        (" :: ", "::"),
        (" :", ":"),
        (" ,", ","),
        (" ;", ";"),
        (" < ", "<"),
        ("< ", "<"),
        (" >", ">"),
        ("& ", "&"),
        (",)", ")"),
        (", )", ")"),
        ("\n", " "),
        ("  ", " "),
    ];
    let loose = format!(
        "fn {}({}) {}",
        signature.ident,
        signature.inputs.to_token_stream(),
        signature.output.to_token_stream()
    );
    TIGHT.iter().fold(loose.replace('\n', " "), |text, (from, to)| text.replace(from, to)).trim_end().to_owned()
}

/// Returns the doc comment among `attributes`.
pub(crate) fn doc(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned()).collect::<Vec<_>>().join("\n")
}
