use serde::{Deserialize, Serialize};
use wexec_guest::export;

#[derive(Deserialize)]
struct Person {
    name: String,
}

#[derive(Serialize)]
struct Greeting {
    text: String,
}

/// Greets a person. `--config greeting=Hi` changes the first word.
#[export]
fn greet(person: Person) -> anyhow::Result<Greeting> {
    anyhow::ensure!(!person.name.is_empty(), "the name is empty");
    let greeting = wexec_guest::config("greeting").unwrap_or_else(|| "Hello".to_owned());
    Ok(Greeting { text: format!("{greeting}, {}!", person.name) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greets_as_configured() {
        wexec_guest::testing::set_config("greeting", "Hi");
        let greeting = greet(Person { name: "Ada".to_owned() }).unwrap();
        assert_eq!(greeting.text, "Hi, Ada!");
    }
}
