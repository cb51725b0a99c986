package webtransport

import (
	"context"
	"errors"
	"io"
	"syscall/js"
)

// object becomes a JavaScript object when it is passed to the browser.
type object = map[string]any

var (
	uint8Array = js.Global().Get("Uint8Array")
	// ignore keeps a promise's rejection out of the console.
	ignore = js.FuncOf(func(js.Value, []js.Value) any { return nil })
)

func toJS(data []byte) js.Value {
	array := uint8Array.New(len(data))
	js.CopyBytesToJS(array, data)
	return array
}

// await waits until a promise settles or ctx ends.
func await(ctx context.Context, promise js.Value) (js.Value, error) {
	type outcome struct {
		value js.Value
		err   error
	}
	settled := make(chan outcome, 1)
	var resolve, reject js.Func
	settle := func(o outcome) any {
		resolve.Release()
		reject.Release()
		settled <- o
		return nil
	}
	resolve = js.FuncOf(func(_ js.Value, arguments []js.Value) any { return settle(outcome{value: arguments[0]}) })
	reject = js.FuncOf(func(_ js.Value, arguments []js.Value) any {
		return settle(outcome{err: errors.New(js.Global().Call("String", arguments[0]).String())})
	})
	promise.Call("then", resolve, reject)
	select {
	case o := <-settled:
		return o.value, o.err
	case <-ctx.Done():
		return js.Undefined(), ctx.Err()
	}
}

// streamReader reads a ReadableStream of bytes, until ctx ends.
type streamReader struct {
	ctx    context.Context
	reader js.Value
	unread []byte
}

func newStreamReader(ctx context.Context, stream js.Value) *streamReader {
	return &streamReader{ctx: ctx, reader: stream.Call("getReader")}
}

// next returns the stream's next chunk, whole.
func (r *streamReader) next() ([]byte, error) {
	result, err := await(r.ctx, r.reader.Call("read"))
	if err != nil {
		return nil, err
	}
	if result.Get("done").Truthy() {
		return nil, io.EOF
	}
	array := result.Get("value")
	chunk := make([]byte, array.Length())
	js.CopyBytesToGo(chunk, array)
	return chunk, nil
}

func (r *streamReader) Read(buffer []byte) (n int, err error) {
	if len(r.unread) == 0 {
		r.unread, err = r.next()
	}
	n = copy(buffer, r.unread)
	r.unread = r.unread[n:]
	return n, err
}
