-- DeepSeek. It serves the same API with and without /v1.
return require("chat_completions")({
  base_url = "https://api.deepseek.com",
  reasoning_field = "reasoning_content", -- a request with tools is refused if an earlier turn lacks it
  efforts = { minimal = "low", medium = "high", xhigh = "high" },
  has_thinking_switch = true,
})
