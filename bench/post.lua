-- For wrk: posts the lines of a file in turn, and prints a summary as JSON.
local requests, last = {}, 0

function init(arguments)
    for body in io.lines(arguments[1]) do
        local headers = { ["Content-Type"] = "application/json" }
        requests[#requests + 1] = wrk.format("POST", nil, headers, body)
    end
end

function request()
    last = last % #requests + 1
    return requests[last]
end

function done(summary, latency)
    local errors = 0
    for _, count in pairs(summary.errors) do
        errors = errors + count
    end
    print(string.format('{"requests": %d, "errors": %d, "seconds": %f, "p50": %f, "p99": %f}',
        summary.requests, errors, summary.duration / 1e6,
        latency:percentile(50) / 1e6, latency:percentile(99) / 1e6))
end
