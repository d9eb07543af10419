//! Rewrites the step of a session, so that it behaves as the cell of a notebook.
//!
//! What it declares at its top level becomes a `var`, which a later step may declare again. Its imports are taken out, and a
//! `return` ends it. Every line stays where it was. `lib/engine/session/steps.js` has the `$wexec` that the result uses.

use crate::pack;
use crate::text::Text;
use rquickjs::{Ctx, Object, Result};
use std::ops::Range;
use swc_common::sync::Lrc;
use swc_common::{BytePos, FileName, SourceMap, Span, Spanned};
use swc_ecma_ast::{
    Decl, EsVersion, ImportDecl, ImportSpecifier, ModuleDecl, ModuleItem, ObjectPatProp, Pat, Program, Stmt, VarDecl,
    VarDeclKind,
};
use swc_ecma_parser::{EsSyntax, Syntax, parse_file_as_program};

#[derive(Default)]
struct Rewrite<'a> {
    source: &'a str,
    start: BytePos,
    /// Each puts a text in place of a range. They are in order, and do not overlap.
    edits: Vec<(Range<usize>, String)>,
    /// What runs first.
    imports: String,
    names: Vec<String>,
    may_have_returned: bool,
}

/// Gives the new `code`, the `imports` that go before it and the `names` that it declares. Or else it gives an `error` with
/// its `line` and `column`.
pub fn rewrite(ctx: Ctx<'_>, Text(source): Text) -> Result<Object<'_>> {
    pack::load_tables();
    let (files, result) = (Lrc::<SourceMap>::default(), Object::new(ctx)?);
    let file = files.new_source_file(FileName::Anon.into(), source);
    let syntax = Syntax::Es(EsSyntax {
        allow_return_outside_function: true,
        explicit_resource_management: true,
        import_attributes: true,
        ..EsSyntax::default()
    });
    // QuickJS finds the errors from which the parser recovers.
    let items = match parse_file_as_program(&file, syntax, EsVersion::latest(), None, &mut Vec::new()) {
        Ok(Program::Module(module)) => module.body,
        Ok(Program::Script(script)) => script.body.into_iter().map(ModuleItem::Stmt).collect(),
        Err(error) => return super::describe_error(result, &error.kind().msg(), Some(error.span()), &files),
    };
    let mut rewrite = Rewrite { source: &file.src, start: file.start_pos, ..Rewrite::default() };
    items.iter().for_each(|item| rewrite.item(item));
    result.set("code", rewrite.code())?;
    result.set("imports", rewrite.imports)?;
    result.set("names", rewrite.names).map(|()| result)
}

fn add_names(pattern: &Pat, names: &mut Vec<String>) {
    match pattern {
        Pat::Ident(name) => names.push(name.sym.to_string()),
        Pat::Array(array) => array.elems.iter().flatten().for_each(|item| add_names(item, names)),
        Pat::Rest(rest) => add_names(&rest.arg, names),
        Pat::Assign(assigned) => add_names(&assigned.left, names),
        Pat::Object(object) => object.props.iter().for_each(|property| match property {
            ObjectPatProp::KeyValue(property) => add_names(&property.value, names),
            ObjectPatProp::Assign(property) => names.push(property.key.sym.to_string()),
            ObjectPatProp::Rest(rest) => add_names(&rest.arg, names),
        }),
        Pat::Expr(_) | Pat::Invalid(_) => {}
    }
}

/// Finds those that are in no function, in order.
fn add_returns(statement: &Stmt, found: &mut Vec<(Span, Option<Span>)>) {
    let inner: Vec<&Stmt> = match statement {
        Stmt::Return(it) => return found.push((it.span, it.arg.as_ref().map(Spanned::span))),
        Stmt::Block(it) => it.stmts.iter().collect(),
        Stmt::If(it) => [&it.cons].into_iter().chain(&it.alt).map(AsRef::as_ref).collect(),
        Stmt::Switch(it) => it.cases.iter().flat_map(|case| &case.cons).collect(),
        Stmt::Try(it) => {
            let blocks = [&it.block].into_iter().chain(it.handler.iter().map(|it| &it.body)).chain(&it.finalizer);
            blocks.flat_map(|block| &block.stmts).collect()
        }
        Stmt::DoWhile(it) => vec![&it.body],
        Stmt::For(it) => vec![&it.body],
        Stmt::ForIn(it) => vec![&it.body],
        Stmt::ForOf(it) => vec![&it.body],
        Stmt::Labeled(it) => vec![&it.body],
        Stmt::While(it) => vec![&it.body],
        Stmt::With(it) => vec![&it.body],
        _ => Vec::new(),
    };
    inner.into_iter().for_each(|statement| add_returns(statement, found));
}

impl Rewrite<'_> {
    fn range(&self, from: BytePos, to: BytePos) -> Range<usize> {
        (from - self.start).0 as usize..(to - self.start).0 as usize
    }

    fn text(&self, span: Span) -> &str {
        &self.source[self.range(span.lo, span.hi)]
    }

    /// Keeps the line breaks of what it replaces, and if it can, the columns.
    fn replace(&mut self, from: BytePos, to: BytePos, text: &str) {
        let range = self.range(from, to);
        let breaks = "\n".repeat(self.source[range.clone()].matches('\n').count());
        let width = if breaks.is_empty() { range.len().min(u16::MAX.into()) } else { 0 };
        self.edits.push((range, format!("{text:width$}{breaks}")));
    }

    fn insert(&mut self, at: BytePos, text: &str) {
        self.replace(at, at, text);
    }

    fn code(&self) -> String {
        let (mut code, mut end) = (String::new(), 0);
        for (range, text) in &self.edits {
            code.extend([&self.source[end..range.start], text]);
            end = range.end;
        }
        code + &self.source[end..]
    }

    fn item(&mut self, item: &ModuleItem) {
        let (span, mut returns) = (item.span(), Vec::new());
        let declaration = match item {
            ModuleItem::ModuleDecl(ModuleDecl::Import(import)) => return self.import(import),
            ModuleItem::ModuleDecl(ModuleDecl::ExportNamed(list)) if list.src.is_none() => {
                return self.replace(span.lo, span.hi, ";");
            }
            ModuleItem::ModuleDecl(ModuleDecl::ExportDecl(export)) => Some(&export.decl),
            ModuleItem::ModuleDecl(ModuleDecl::ExportDefaultDecl(export)) => {
                return self.replace(span.lo, export.decl.span().lo, ";");
            }
            ModuleItem::ModuleDecl(ModuleDecl::ExportDefaultExpr(export)) => {
                return self.replace(span.lo, export.expr.span().lo, ";");
            }
            ModuleItem::ModuleDecl(_) => None,
            ModuleItem::Stmt(statement) => {
                add_returns(statement, &mut returns);
                statement.as_decl()
            }
        };
        self.may_have_returned |= !returns.is_empty();
        // A function exists from the start, and in a block it would not be global.
        let is_guarded = self.may_have_returned && !declaration.is_some_and(Decl::is_fn_decl);
        if is_guarded {
            self.insert(span.lo, ";$wexec: if (!$wexec.hasReturned) { ");
        }
        if let Some(declaration) = declaration {
            self.declaration(span.lo, declaration);
        }
        for (statement, value) in returns {
            let value = value.unwrap_or(statement.shrink_to_hi());
            self.replace(statement.lo, value.lo, "{ $wexec.return((");
            self.replace(
                value.hi,
                statement.hi,
                if value.lo == value.hi { "undefined)); break $wexec }" } else { ")); break $wexec }" },
            );
        }
        if is_guarded {
            self.insert(span.hi, " }");
        }
    }

    /// `start` is that of any `export` before it.
    fn declaration(&mut self, start: BytePos, declaration: &Decl) {
        let span = declaration.span();
        self.replace(start, span.lo, "");
        match declaration {
            Decl::Var(variables) => self.variables(variables),
            Decl::Class(class) => {
                self.names.push(class.ident.sym.to_string());
                self.insert(span.lo, &format!("var {} = ", class.ident.sym));
                self.insert(span.hi, ";");
            }
            Decl::Fn(function) => self.names.push(function.ident.sym.to_string()),
            _ => {}
        }
    }

    fn variables(&mut self, variables: &VarDecl) {
        let (span, first) = (variables.span, self.names.len());
        let keyword = if variables.kind == VarDeclKind::Const { "const" } else { "let" };
        self.replace(span.lo, span.lo + BytePos(keyword.len() as u32), "var");
        for variable in &variables.decls {
            add_names(&variable.name, &mut self.names);
            if variable.init.is_none() && variables.kind == VarDeclKind::Let {
                self.insert(variable.span.hi, " = undefined");
            }
        }
        if variables.kind == VarDeclKind::Const {
            self.insert(span.hi, &format!(";var {{}} = $wexec.fix(\"{}\");", self.names[first..].join(" ")));
        }
    }

    fn import(&mut self, import: &ImportDecl) {
        let (mut wanted, mut locals) = (Vec::new(), Vec::new());
        for specifier in &import.specifiers {
            wanted.push(match specifier {
                ImportSpecifier::Default(_) => "'default'".to_owned(),
                ImportSpecifier::Namespace(_) => "null".to_owned(),
                ImportSpecifier::Named(it) => {
                    format!("{:?}", self.text(it.imported.as_ref().map_or(it.local.span, Spanned::span)))
                }
            });
            locals.push(specifier.local().sym.to_string());
        }
        let (names, wanted, from) = (locals.join(", "), wanted.join(", "), self.text(import.src.span));
        self.imports += &format!("var [{names}] = $wexec.pick(await import({from}), {from}, [{wanted}]); ");
        self.names.extend(locals);
        self.replace(import.span.lo, import.span.hi, ";");
    }
}
