package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

const defaultGreeting = "hello"

type toolCall struct {
	*request
	Name      string
	Arguments struct {
		Text, Image string
		Size        int
	}
	Context struct{ Sender struct{ User string } }
}

type toolResult struct {
	Text      string  `json:"text"`
	Media     []media `json:"media,omitempty"`
	Untrusted bool    `json:"untrusted,omitempty"`
}

type tool struct {
	run                      func(*plugin, context.Context, toolCall) (toolResult, error)
	description              string
	parameter, parameterType string
	guests                   bool
	declared                 object
}

var tools = map[string]tool{
	"greet":   {run: (*plugin).greet, description: "Return the greeting."},
	"echo":    {run: (*plugin).echo, description: "Return the text.", parameter: "text", parameterType: "string"},
	"fail":    {run: (*plugin).fail, description: "Fail."},
	"whoami":  {run: (*plugin).whoami, description: "Name the sender.", guests: true},
	"relay":   {run: (*plugin).relay, description: "Queue the text as a message.", parameter: "text", parameterType: "string"},
	"wait":    {run: (*plugin).wait, description: "Wait until cancelled."},
	"picture": {run: (*plugin).picture, description: "Return so many bytes of media.", parameter: "size", parameterType: "integer"},
	"measure": {run: (*plugin).measure, description: "Give the type, length and sum of media.", parameter: "image", parameterType: "string"},
	"seen":    {run: (*plugin).listSeen, description: "List the tools that events have named."},
	"quote": {
		run: (*plugin).quote, description: "Return the text as outside text.", parameter: "text", parameterType: "string",
		declared: object{"title": "Quote a stranger", "effect": "reads"},
	},
	"post": {
		run: (*plugin).post, description: "Pretend to post a letter to the person named.", parameter: "text", parameterType: "string",
		declared: object{"title": "Post a letter", "effect": "sends", "effect_when": object{"text=everyone": "destroys"}, "destinations": []string{"text"}},
	},
}

func (t tool) offer(name string) object {
	schema := objectSchema(object{})
	if t.parameter != "" {
		schema = objectSchema(object{t.parameter: object{"type": t.parameterType}})
		schema["required"] = []string{t.parameter}
	}
	offer := object{"kind": "tool", "name": name, "description": t.description, "parameters": schema, "guests": t.guests}
	for field, value := range t.declared {
		offer[field] = value
	}
	return offer
}

func (p *plugin) callTool(ctx context.Context, received *request) (any, error) {
	call := toolCall{request: received}
	if err := json.Unmarshal(received.params, &call); err != nil {
		return nil, err
	}
	called, known := tools[call.Name]
	if !known {
		return nil, fmt.Errorf("there is no tool %s", call.Name)
	}
	return called.run(p, ctx, call)
}

func (p *plugin) greet(context.Context, toolCall) (toolResult, error) {
	return toolResult{Text: p.greeting}, nil
}

func (p *plugin) echo(_ context.Context, call toolCall) (toolResult, error) {
	return toolResult{Text: call.Arguments.Text}, nil
}

func (p *plugin) quote(_ context.Context, call toolCall) (toolResult, error) {
	return toolResult{Text: call.Arguments.Text, Untrusted: true}, nil
}

func (p *plugin) post(context.Context, toolCall) (toolResult, error) {
	return toolResult{Text: "posted"}, nil
}

func (p *plugin) fail(context.Context, toolCall) (toolResult, error) {
	return toolResult{}, errors.New("it went wrong")
}

func (p *plugin) whoami(_ context.Context, call toolCall) (toolResult, error) {
	if user := call.Context.Sender.User; user != "" {
		return toolResult{Text: user}, nil
	}
	return toolResult{Text: "owner"}, nil
}

func (p *plugin) relay(_ context.Context, call toolCall) (toolResult, error) {
	var injected struct{ ID string }
	params := object{"text": call.Arguments.Text, "wait": false, "payload": object{"via": "relay"}}
	_, err := p.wakeful.ask(call.request, "inject", params, &injected)
	return toolResult{Text: injected.ID}, err
}

func (p *plugin) wait(ctx context.Context, _ toolCall) (toolResult, error) {
	if err := os.WriteFile("waiting", nil, 0o600); err != nil {
		return toolResult{}, err
	}
	<-ctx.Done()
	return toolResult{}, ctx.Err()
}

func (p *plugin) picture(_ context.Context, call toolCall) (toolResult, error) {
	if call.Arguments.Size < 0 {
		return toolResult{}, errors.New("the size is negative")
	}
	data := make([]byte, call.Arguments.Size)
	for i := range data {
		data[i] = byte(i % 251)
	}
	return toolResult{Media: []media{call.attach("image/png", data)}}, nil
}

func (p *plugin) measure(_ context.Context, call toolCall) (toolResult, error) {
	var image media
	parts, err := p.wakeful.ask(call.request, "media.get", object{"reference": call.Arguments.Image}, &image)
	if err != nil {
		return toolResult{}, err
	}
	data := parts[image.Part].Bytes
	var sum uint64
	for _, value := range data {
		sum += uint64(value)
	}
	return toolResult{Text: fmt.Sprintf("%s %d %d", image.Mime, len(data), sum)}, nil
}

func (p *plugin) listSeen(context.Context, toolCall) (toolResult, error) {
	p.seenLock.Lock()
	defer p.seenLock.Unlock()
	return toolResult{Text: strings.Join(p.seen, ",")}, nil
}
