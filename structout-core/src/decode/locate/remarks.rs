//! What the words around a reply's JSON say about it: that it is an error's details, an example, a
//! draft, one case of several or only a part. A false alarm costs one re-ask, and a miss returns a wrong value.

/// The words by which a sentence reports a failure, so that what it leads to is no result.
const FAILURE_WORDS: &str = "error exception traceback warning failed failure unable cannot can't \
    couldn't corrupted unreadable illegible fehler erreur errore erro fout ошибка 错误 エラー";
/// The phrases by which a reply says that it has no real answer, so that its JSON only shows the
/// format.
pub(super) const DISCLAIMERS: &str = "cannot answer|can't answer|unable to answer|cannot help|can't help|\
    cannot assist|can't assist|cannot comply|can't comply|placeholder|dummy|made up|made-up|\
    hypothetical|fictional|mock response|mock data|replace these values|replace the values|\
    once you share|once you provide|please paste|no puedo responder|ne peux pas répondre|\
    kann ich nicht beantworten|platzhalter|fiktiv|ficticio|fictif|无法回答|占位";
/// The phrases by which a lead-in presents JSON as an example.
pub(super) const EXAMPLES: &str = "for example|for instance|an example|e.g.|a sample|a template|look like|\
    i would return|answer was:|i will return|i'll return|i will respond|i'll respond|zum beispiel|ein beispiel|\
    por ejemplo|un ejemplo|par exemple|un exemple|例如|示例";
/// The phrases by which a reply or a comment in it says that items are left out. A `#` is any
/// number.
pub(super) const OMISSIONS: &str = "... and|… and|// ...|/* ...|// …|more items|more rows|more entries|\
    remaining items|remaining rows|other items|items omitted|rows omitted|for brevity|and so on|\
    go here|are the first|and # more|part # of|// etc|/* etc|a few of|abbreviated list|\
    partial list|length limit|i stopped|say \"continue|und # weitere|y # más|et # autres";
/// The words that start a sentence which takes back the JSON before it.
const RETRACTIONS: &str = "wait actually correction oops scratch hmm edit korrektur corrección";
/// The phrases by which a later sentence takes the JSON back.
const SECOND_THOUGHTS: &str =
    "on second thought|, the correct|i meant|also missed|i made a mistake|if not,|but only if";
/// The words that start a lead-in by which the JSON holds only in some case.
const CONDITIONS: &str = "if unless assuming suppose supposing provided wenn falls angenommen si \
    suponiendo 如果 假设";
/// The words that start a sentence which gives the answer for another case.
const ALTERNATIVES: &str = "otherwise else alternatively sonst andernfalls sinon 否则";
/// The most words in a label such as `An error occurred:`. A longer sentence may only explain the
/// answer.
const MAX_LABEL_WORDS: usize = 4;

/// Returns true if `sentence` has one of [`FAILURE_WORDS`], or a phrase such as "could not".
pub(super) fn reports_failure(sentence: &str) -> bool {
    let sentence = sentence.to_lowercase().replace('’', "'");
    let mut words = sentence.split(|c: char| !c.is_alphabetic() && c != '\'');
    has_phrase(&sentence, "could not|no document|no file|no input")
        || words.any(|word| FAILURE_WORDS.split(' ').any(|known| known == word))
}

/// Returns true if `text` has one of the `phrases`, which `|` divides, in any letter case.
pub(super) fn has_phrase(text: &str, phrases: &str) -> bool {
    let mut chars: Vec<_> = text.to_lowercase().replace('’', "'").chars().collect();
    chars.dedup_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    let text = String::from_iter(chars).replace(|c: char| c.is_ascii_digit(), "#");
    phrases.split('|').any(|phrase| text.contains(phrase))
}

/// Returns true if the first word of `sentence` is one of the `words`, which spaces divide. Chinese
/// has no spaces, so there the sentence only has to start with it.
fn starts_with_one_of(sentence: &str, words: &str) -> bool {
    let sentence = sentence.trim_start_matches(|c: char| !c.is_alphabetic());
    let sentence = sentence.to_lowercase();
    let mut rests = words
        .split(' ')
        .filter_map(|word| sentence.strip_prefix(word));
    rests.any(|rest| !rest.starts_with(char::is_lowercase))
}

/// Returns true if `sentence` takes back the JSON before it, or says that another may be right.
pub(super) fn retracts(sentence: &str) -> bool {
    starts_with_one_of(sentence, RETRACTIONS)
        || starts_with_one_of(sentence, ALTERNATIVES)
        || has_phrase(sentence, SECOND_THOUGHTS)
}

/// Returns true if `sentence` makes the JSON that it leads to depend on something.
pub(super) fn is_condition(sentence: &str) -> bool {
    starts_with_one_of(sentence, CONDITIONS)
}

/// Returns true if `sentence` only labels what follows it as a failure, as `Request failed` does.
pub(super) fn is_failure_label(sentence: &str) -> bool {
    let sentence = sentence.to_lowercase();
    // A label such as `Fixed the error:` mentions a failure, but introduces the answer.
    let presents_answer = ["here", "corrected", "fixed", "extracted"]
        .iter()
        .any(|start| {
            sentence
                .split_whitespace()
                .any(|word| word.starts_with(start))
        });
    reports_failure(&sentence)
        && sentence.split_whitespace().count() <= MAX_LABEL_WORDS
        && !presents_answer
}
