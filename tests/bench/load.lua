-- For wrk. Arguments: a path that a number is added to, how many numbers (0: never the same twice),
-- the first number, and the Accept-Encoding.
local requests, count, number, head, tail = {}

function init(args)
  count, number = tonumber(args[2]), tonumber(args[3])
  head, tail = wrk.format("GET", args[1] .. "NUMBER", {
    ["Host"] = "blog.example",
    ["User-Agent"] = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
    ["Accept"] = "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
    ["Accept-Language"] = "en-GB,en;q=0.9",
    ["Accept-Encoding"] = args[4],
    ["Referer"] = "https://blog.example/",
    ["Sec-Fetch-Dest"] = "document",
    ["Sec-Fetch-Mode"] = "navigate",
    ["Sec-Fetch-Site"] = "same-origin",
    ["Connection"] = "keep-alive",
  }):match("(.*)NUMBER(.*)")
  for index = 1, count do
    requests[index] = head .. (index - 1) .. tail
  end
end

function request()
  if count > 0 then
    return requests[math.random(count)]
  end
  number = number + 1
  return head .. number .. tail
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests, summary.duration, latency:percentile(99), failed)
end
