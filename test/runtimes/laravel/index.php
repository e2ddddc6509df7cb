<?php
// The smallest Laravel application: real routing and middleware, with a user taken from the query.

use Illuminate\Auth\GenericUser;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Foundation\Application;
use Illuminate\Http\Request;
use Illuminate\Support\Facades\Facade;
use Symfony\Component\HttpKernel\Exception\HttpException;

require 'Illuminate/autoload.php';
require 'GuzzleHttp/autoload.php';
require __DIR__ . '/Headgate.php';

class Kernel extends Illuminate\Foundation\Http\Kernel
{
    protected $bootstrappers = [];
}

class Errors implements ExceptionHandler
{
    public function report(Throwable $error)
    {
        error_log('reported: ' . $error->getMessage());
    }

    public function render($request, Throwable $error)
    {
        return response($error->getMessage(), $error instanceof HttpException ? $error->getStatusCode() : 500);
    }

    public function shouldReport(Throwable $error)
    {
        return true;
    }

    public function renderForConsole($output, Throwable $error)
    {
    }
}

$app = new Application(__DIR__);
Facade::setFacadeApplication($app);
$app->instance('config', new Illuminate\Config\Repository(['view' => ['paths' => [], 'compiled' => __DIR__]]));
$app->instance(ExceptionHandler::class, new Errors());
$app->instance('files', new Illuminate\Filesystem\Filesystem());
$app->register(Illuminate\View\ViewServiceProvider::class);
$app['router']->any('/{path}', fn () => 'from the handler')->where('path', '.*')
    ->middleware(App\Http\Middleware\Headgate::class);

$request = Request::capture();
$user = json_decode($request->query('user', 'null'), true);
$request->setUserResolver(fn () => $user ? new GenericUser($user) : null);
(new Kernel($app, $app['router']))->handle($request)->send();
