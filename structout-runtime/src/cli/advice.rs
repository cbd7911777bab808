//! Rewrites the advice in the library's messages, which names Rust items, to what the command has.

const REPLACEMENTS: [(&str, &str); 18] = [
    (
        "improve the instructions or raise `reasks`",
        "improve the instructions, or give --examples",
    ),
    (
        "shorten it, set a `window`, use `cut_to_fit` or raise `max_input_bytes`",
        "split it",
    ),
    ("`Error::unfinished`", "`held`"),
    ("raise `deadline` or ", ""),
    ("raise `request_timeout` or ", ""),
    (" or raise `stall_timeout`", ""),
    (", or raise `max_reply_bytes`", ""),
    ("; raise `max_requests`", ""),
    ("; raise `max_total_tokens`", ""),
    ("set `base_url` or ", "set "),
    (", or give the client a `token`", ""),
    ("give it to `Client::prices`", "give it with --prices"),
    ("use a `Batch`", "leave out --batch"),
    ("`max_cost`", "--max-cost"),
    ("`max_tokens`", "--max-tokens"),
    ("`chunked`", "--chunk-chars"),
    ("`overlap`", "--chunk-overlap"),
    ("`locale`", "--locale"),
];

pub fn for_command_line(message: impl ToString) -> String {
    let replace = |message: String, (item, option): &(&str, &str)| message.replace(item, option);
    REPLACEMENTS.iter().fold(message.to_string(), replace)
}
