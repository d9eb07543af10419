//! What to do about imports that wexec does not provide. Their names tell which toolchain made the module.

/// An import of a core module is `module::name`.
pub(super) fn remedy(imports: &[String]) -> &'static str {
    let any = |test: &dyn Fn(&str) -> bool| imports.iter().any(|import| test(import));
    let starts = |starts: &[&str]| any(&|import| starts.iter().any(|start| import.starts_with(start)));
    if starts(&["wasi::thread-spawn", "env::pthread_", "env::__pthread_"]) {
        "it uses threads, so build it for `wasm32-wasip1` and not `wasm32-wasip1-threads`, and without `-pthread`"
    } else if any(&|import| import.contains("wbindgen") || import.contains("wbg")) {
        "it needs the JavaScript glue of wasm-bindgen, so build it for `wasm32-wasip1` instead, without that"
    } else if starts(&["gojs::", "go::"]) {
        "it was built with `GOOS=js`, so build it with `GOOS=wasip1` instead"
    } else if starts(&["env::extism_"]) {
        "it was built with a kit from before Extism 1.0, so build it with a current one"
    } else if starts(&["extism:host/"]) {
        "Extism 1 has no such function, or has it with another type"
    } else if any(&|import| import.contains("emscripten") || import.ends_with("_js"))
        || starts(&["env::__syscall_", "env::invoke_", "env::__cxa_", "a::"])
    {
        "it needs the JavaScript glue of Emscripten, so build it with `-sSTANDALONE_WASM`, or with wasi-sdk"
    } else if starts(&["env::console.", "env::Date.", "env::performance.", "env::crypto.", "env::process."]) {
        "it needs the JavaScript bindings of AssemblyScript, so build it with `@assemblyscript/wasi-shim`"
    } else if any(&|import| import.starts_with("wasi:") && import.contains("@0.3.")) {
        "it was built for WASI 0.3, but wexec runs WASI 0.2, so build it for `wasm32-wasip2`"
    } else if any(&|import| import.contains("::")) {
        "a module may import only WASI and host functions, so build it for `wasm32-wasip1`"
    } else {
        "a component may import WASI 0.2, and functions whose types have no resource or stream"
    }
}
