<h1>Articles</h1>
<a href="/blog/bridge">Bridge</a>
<a href="/blog/ferry">Ferry</a>
