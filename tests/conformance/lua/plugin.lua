-- The conformance plugin in Lua.

local settings = plugin.settings { greeting = { type = "string", default = "hello" } }
local tools_seen = {}
print("ready")

plugin.tool("greet", { description = "Return the greeting." }, function()
  return settings.greeting
end)

plugin.tool("echo", { description = "Return the text.", params = { text = "string" } }, function(args)
  return args.text
end)

plugin.tool("fail", { description = "Fail." }, function()
  return nil, "it went wrong"
end)

plugin.tool("whoami", { description = "Name the sender.", guests = true }, function(_, ctx)
  return ctx.sender.user or "owner"
end)

plugin.tool("relay", { description = "Queue the text as a message.", params = { text = "string" } }, function(args)
  return plugin.inject(args.text, { payload = { via = "relay" } })
end)

plugin.tool("wait", { description = "Wait until cancelled." }, function()
  assert(io.open(plugin.data_dir .. "/waiting", "w")):close()
  while true do
    plugin.sleep(3600)
  end
end)

plugin.tool("picture", { description = "Return so many bytes of media.", params = { size = "integer" } }, function(args)
  local period = {}
  for value = 0, 250 do
    period[value + 1] = string.char(value)
  end
  return plugin.media(table.concat(period):rep(args.size // 251 + 1):sub(1, args.size), "image/png")
end)

plugin.tool("measure", {
  description = "Give the type, length and sum of media.",
  params = { image = "media" },
}, function(args)
  local data, sum = args.image.data, 0
  -- A call of string.byte for each byte would take seconds.
  for start = 1, #data, 4096 do
    local values = { data:byte(start, start + 4095) }
    for index = 1, #values do
      sum = sum + values[index]
    end
  end
  return ("%s %d %d"):format(args.image.mime, #data, sum)
end)

plugin.tool("quote", {
  description = "Return the text as outside text.",
  params = { text = "string" },
  title = "Quote a stranger",
  effect = "reads",
}, function(args)
  return plugin.untrusted(args.text)
end)

plugin.tool("post", {
  description = "Pretend to post a letter to the person named.",
  params = { text = "string" },
  title = "Post a letter",
  effect = "sends",
  effect_when = { ["text=everyone"] = "destroys" },
  destinations = { "text" },
}, function()
  return "posted"
end)

plugin.tool("seen", { description = "List the tools that events have named." }, function()
  return table.concat(tools_seen, ",")
end)

plugin.on_event("tool", function(event)
  table.insert(tools_seen, event.text)
end)

plugin.stage("before_toolcall", { guard = true }, function(ctx)
  if ctx.tool_call.arguments.text == "forbidden" then
    ctx:deny("not that word")
  end
end)

plugin.stage("on_input", function(ctx)
  if ctx.text:find("^measure:") then
    ctx:answer(tostring(#ctx.text))
  end
end)

plugin.stage("before_output", function(ctx)
  if ctx.extra.via == "relay" then
    ctx.text = ctx.text .. " (relayed)"
  end
end)
