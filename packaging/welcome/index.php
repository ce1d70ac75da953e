<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>phpgate is running</title>
<body style="font: 1.1rem/1.5 system-ui; max-width: 36rem; margin: 4rem auto; padding: 0 1rem">
<h1>phpgate is running</h1>
<p>This page was made by PHP <?= PHP_MAJOR_VERSION ?>.</p>
<p>To serve your own site, set <code>root</code> under <code>[site]</code> in <code>phpgate.ini</code>, and reload.</p>
</body>
</html>
